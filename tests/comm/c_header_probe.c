#include <venturi_codec.h>

int c_header_probe(void) {
  const venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  const venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  int version = 0;
  const int sized = config.size == sizeof(config) && stats.size == sizeof(stats);
  return sized && venturiGetVersion(&version) == venturiSuccess ? version : -1;
}
