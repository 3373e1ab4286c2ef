#include <SnpeUdo/UdoShared.h>

SnpeUdo_ErrorType_t SnpeUdo_getVersion(SnpeUdo_LibVersion_t** version) {
  static SnpeUdo_LibVersion_t own = {{1, 0, 0}, {API_VERSION_MAJOR, API_VERSION_MINOR, API_VERSION_TEENY}};
  *version = &own;
  return SNPE_UDO_NO_ERROR;
}
