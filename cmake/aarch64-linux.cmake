# Cross-compiles with Debian's toolchain. STAFFA_AARCH64_SYSROOT names a folder that
# scripts/aarch64_sysroot.sh has filled; header-only libraries come from the build machine.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(sysroot $ENV{STAFFA_AARCH64_SYSROOT})
list(APPEND CMAKE_PREFIX_PATH ${sysroot}/usr)
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-Wl,-rpath-link,${sysroot}/usr/lib/aarch64-linux-gnu:${sysroot}/lib/aarch64-linux-gnu")
# Debian keeps jconfig.h there.
set(CMAKE_CXX_FLAGS_INIT "-isystem ${sysroot}/usr/include/aarch64-linux-gnu -Wno-psabi")
