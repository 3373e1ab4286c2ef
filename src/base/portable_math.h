// Functions that give the same bits on every machine, to about 1e-12: they use no libm, only IEEE
// additions, multiplications and divisions. Fixed-point tables are made with them.
#pragma once

namespace staffa {

double portable_exp(double x);
double portable_log(double x);
double portable_erf(double x);
double portable_pow(double base, double exponent);

}  // namespace staffa
