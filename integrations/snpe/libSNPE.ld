/* As libSNPE.so, this lets an application's -lSNPE link Staffa. */
INPUT(-lstaffa)
