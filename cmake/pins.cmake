# The pinned sources of the libraries that Staffa uses. docs/building.md says how to move a pin.
set(github https://github.com)
set(tags archive/refs/tags)
pin(cli11 2.4.1
    UPSTREAM ${github}/CLIUtils/CLI11/${tags}/v2.4.1.tar.gz 73b7ec52261ce8fe980a29df6b4ceb66243bb0b779451dbd3d014cfec9fdbb58
    DEBIAN c/cli11/cli11_2.4.1+ds.orig.tar.xz 0b8fbf2398875f15f30a675c7f412123a2aaa38df2863e991de72004fd5f1292
    LICENCES LICENSE)
pin(flatbuffers 23.5.26
    UPSTREAM ${github}/google/flatbuffers/${tags}/v23.5.26.tar.gz 1cce06b17cddd896b6d73cc047e36a254fb8df4d7ea18a46acf16c4c0cd3f3f3
    DEBIAN f/flatbuffers/flatbuffers_23.5.26+dfsg.orig.tar.xz 0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b
    LICENCES LICENSE)
# Clang 22 does not compile version 10.
pin(fmt 9.1.0
    UPSTREAM ${github}/fmtlib/fmt/${tags}/9.1.0.tar.gz 5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2
    DEBIAN f/fmtlib/fmtlib_9.1.0+ds1.orig.tar.gz 84ce1c2d0be3a9863935137969dcec6970125caac032f82474640bfc81463583
    LICENCES LICENSE.rst)
pin(googletest 1.16.0
    UPSTREAM ${github}/google/googletest/${tags}/v1.16.0.tar.gz 78c676fc63881529bf97bf9d45948d905a66833fbfa5318ea2cd7478cb98f399
    DEBIAN g/googletest/googletest_1.16.0.orig.tar.gz 2f54382b5d13d6cd0be2afc524f1e510d37f8ba78c2d439c5bea64ef37e30d01)
# The kernels are tuned on this version, and it reads no files.
pin(highway 1.0.3
    UPSTREAM ${github}/google/highway/${tags}/1.0.3.tar.gz 566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e
    DEBIAN h/highway/highway_1.0.3.orig.tar.gz
    LICENCES LICENSE)
pin(json 3.11.3
    UPSTREAM ${github}/nlohmann/json/${tags}/v3.11.3.tar.gz 0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406
    DEBIAN n/nlohmann-json3/nlohmann-json3_3.11.3.orig.tar.gz
    LICENCES LICENSE.MIT)
# The LGPL asks that its source travel with it.
pin(libexif 0.6.26
    UPSTREAM ${github}/libexif/libexif/releases/download/v0.6.26/libexif-0.6.26.tar.bz2 0830ed253fceeb60444fb309598bc8a9491d3007dc054aad3a50a347c5597c57
    DEBIAN libe/libexif/libexif_0.6.26.orig.tar.gz c759d7f2a3977dc1ab693b410745fd525ff1d9c4efdaa24b4ab4b013e4c9b84a
    LICENCES COPYING libexif)
pin(libjpeg-turbo 3.1.3
    UPSTREAM ${github}/libjpeg-turbo/libjpeg-turbo/${tags}/3.1.3.tar.gz 3a13a5ba767dc8264bc40b185e41368a80d5d5f945944d1dbaa4b2fb0099f4e5
    DEBIAN libj/libjpeg-turbo/libjpeg-turbo_3.1.3.orig.tar.gz
    LICENCES LICENSE.md README.ijg)
pin(libpng 1.6.58
    UPSTREAM ${github}/pnggroup/libpng/${tags}/v1.6.58.tar.gz a9d4df463d36a6e5f9c29bd6f4967312d17e996c1854f3511f833924eb1993cf
    DEBIAN libp/libpng1.6/libpng1.6_1.6.58.orig.tar.gz
    LICENCES LICENSE)
pin(opencl-headers 2024.10.24
    UPSTREAM ${github}/KhronosGroup/OpenCL-Headers/${tags}/v2024.10.24.tar.gz 159f2a550592bae49859fee83d372acd152328fdf95c0dcd8b9409f8fad5db93
    DEBIAN k/khronos-opencl-headers/khronos-opencl-headers_3.0~2024.10.24.orig.tar.gz
    LICENCES LICENSE)
pin(protozero 1.8.1
    UPSTREAM ${github}/mapbox/protozero/${tags}/v1.8.1.tar.gz 6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25
    DEBIAN p/protozero/protozero_1.8.1.orig.tar.gz
    LICENCES LICENSE.md LICENSE.from_folly)
pin(rapidjson 1.1.0
    UPSTREAM ${github}/Tencent/rapidjson/${tags}/v1.1.0.tar.gz bf7ced29704a1e696fbccf2a2b4ea068e7774fa37f6d7dd4039d0787f8bed98e
    DEBIAN r/rapidjson/rapidjson_1.1.0+dfsg2.orig.tar.gz 92aa6402743012e5f2c3db17def1ff5273df4f3ca7a8f8ed9f1041d392c14ce7
    LICENCES license.txt)
# It has no releases, so there is only Debian's snapshot. Only the C# example uses it.
pin(stb 20241109
    DEBIAN libs/libstb/libstb_0.0~git20241109.5c20573+ds.orig.tar.xz a3a5820445a7dd063516bb542a5cd54ced8efc9c5a30bfbaae1bab6dec2c1a74
    LICENCES LICENSE)
pin(xxhash 0.8.3
    UPSTREAM ${github}/Cyan4973/xxHash/${tags}/v0.8.3.tar.gz aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80
    DEBIAN x/xxhash/xxhash_0.8.3.orig.tar.gz
    LICENCES LICENSE)
pin(zlib 1.3.2
    UPSTREAM ${github}/madler/zlib/releases/download/v1.3.2/zlib-1.3.2.tar.gz bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16
    DEBIAN z/zlib/zlib_1.3.dfsg+really1.3.2.orig.tar.gz 7b6903eb019983987b7112eccf90f1703f1c6c0e0cede36564bf611d19ca579d
    LICENCES LICENSE contrib/minizip/LICENSE.Info-Zip)
