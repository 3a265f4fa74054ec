/* Venturi's codecs without a communicator: a buffer to one frame and back, on a GPU or on the CPU.
 * Either decodes what the other wrote. docs/codec.md has the whole contract.
 *
 * The functions keep no state, so any thread may call them. venturiGetLastError(NULL) names the
 * cause of a failure. */
#ifndef VENTURI_CODEC_H_
#define VENTURI_CODEC_H_

#include "venturi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Types for this header's functions alone, since NCCL lacks them. */
#define venturiInt16 ((venturiDataType_t)0x100)
#define venturiUint16 ((venturiDataType_t)0x101)

/* A frame that a GPU reads or writes must be aligned to so many bytes. */
#define VENTURI_FRAME_ALIGNMENT 16
/* Every frame starts with so many bytes, which are all that venturiGetFrameInfo needs. */
#define VENTURI_FRAME_HEADER_BYTES 32

/* Why a GPU could not decode a frame. 0 means that it could. */
typedef uint32_t venturiFault_t;

/* The text is never freed. */
VENTURI_API const char* venturiGetFaultString(venturiFault_t fault);

/* The most that the frame of `bytes` bytes, at most 32 GiB, can take. */
VENTURI_API venturiResult_t venturiCompressBound(size_t bytes, size_t* maxFrameBytes);

/* In both ways to compress, `bytes` need not be a whole number of elements, and `capacity` must be
 * at least the bound. Give venturiUint8 for data of unknown type. `codec` is a name such as "lz4",
 * and NULL means "auto". In both ways to decompress, `available` is the frame's size or any bound
 * on it, and `bytes` must be what was compressed. After a failure the output is undefined. */

/* These two enqueue their work on `stream`, on the current GPU, and can be captured into a graph.
 * All their pointers, but for `codec`, are to device or pinned memory. */
VENTURI_API venturiResult_t venturiCompress(const void* input, size_t bytes,
                                            venturiDataType_t datatype, const char* codec,
                                            void* frame, size_t capacity, size_t* frameBytes,
                                            venturiStream_t stream);
VENTURI_API venturiResult_t venturiDecompress(const void* frame, size_t available, void* output,
                                              size_t bytes, venturiFault_t* fault,
                                              venturiStream_t stream);

/* These work on host memory, in the calling thread, and never start CUDA. */
VENTURI_API venturiResult_t venturiCompressHost(const void* input, size_t bytes,
                                                venturiDataType_t datatype, const char* codec,
                                                void* frame, size_t capacity, size_t* frameBytes);
VENTURI_API venturiResult_t venturiDecompressHost(const void* frame, size_t available, void* output,
                                                  size_t bytes);

/* Deltas: the same against a `base` of `bytes` bytes that both sides have, such as the last step's
 * weights. The frame then holds what changed, and names its base by a digest. With any other base,
 * decompressing fails and leaves `output` as it is. `output` may be `base`. A frame that was made
 * without a base decompresses with any. `scratch` is 8 bytes of device memory, for this call alone
 * until it has run. */
VENTURI_API venturiResult_t venturiCompressDelta(const void* input, const void* base, size_t bytes,
                                                 venturiDataType_t datatype, const char* codec,
                                                 void* frame, size_t capacity, size_t* frameBytes,
                                                 venturiStream_t stream);
VENTURI_API venturiResult_t venturiDecompressDelta(const void* frame, size_t available,
                                                   const void* base, void* output, size_t bytes,
                                                   uint64_t* scratch, venturiFault_t* fault,
                                                   venturiStream_t stream);
VENTURI_API venturiResult_t venturiCompressDeltaHost(const void* input, const void* base,
                                                     size_t bytes, venturiDataType_t datatype,
                                                     const char* codec, void* frame,
                                                     size_t capacity, size_t* frameBytes);
VENTURI_API venturiResult_t venturiDecompressDeltaHost(const void* frame, size_t available,
                                                       const void* base, void* output,
                                                       size_t bytes);

/* Reads the sizes from a frame's header in host memory. Whoever wrote the frame chose them, so
 * bound them before you allocate. */
VENTURI_API venturiResult_t venturiGetFrameInfo(const void* frame, size_t available, size_t* bytes,
                                                size_t* frameBytes);

#ifdef __cplusplus
}
#endif

#endif /* VENTURI_CODEC_H_ */
