// The schemes. To add one, write it as scheme.hpp says, and list it here.
#pragma once

#include "codec/schemes/cascaded.hpp"
#include "codec/schemes/decimal.hpp"
#include "codec/schemes/floats.hpp"
#include "codec/schemes/huffman.hpp"
#include "codec/schemes/lz4.hpp"
#include "codec/schemes/lz4_huffman.hpp"

namespace venturi::codec {

/// Calls `visit` with each scheme, in the order in which they make their offers. The float scheme
/// comes last, since it needs no estimate where no other has made an offer.
template <class Visitor>
VENTURI_TEAM void for_each_scheme(Visitor visit) {
  [&]<class... Schemes>(Schemes... schemes)
      VENTURI_INLINED { (visit(schemes), ...); }(CascadedScheme{}, DecimalScheme{}, HuffmanScheme{},
                                                 Lz4Scheme{}, Lz4HuffmanScheme{}, FloatScheme{});
}

}  // namespace venturi::codec
