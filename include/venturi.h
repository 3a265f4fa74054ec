/* Venturi: lossless, compressed communication between GPUs.
 *
 * Names, argument order and enum values are NCCL's under another prefix. This header needs neither
 * CUDA nor NCCL. No function exits, aborts or throws. docs/api.md has the whole contract. */
#ifndef VENTURI_H_
#define VENTURI_H_

#include <stddef.h>
#include <stdint.h>

#define VENTURI_MAJOR 0
#define VENTURI_MINOR 1
#define VENTURI_PATCH 0
#define VENTURI_VERSION_CODE (VENTURI_MAJOR * 10000 + VENTURI_MINOR * 100 + VENTURI_PATCH)

#define VENTURI_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct venturiComm* venturiComm_t;

/* The same type as cudaStream_t. Pass NULL with host buffers. */
typedef struct CUstream_st* venturiStream_t;

/* What an ncclComm_t points to. */
struct ncclComm;

#define VENTURI_UNIQUE_ID_BYTES 128
typedef struct {
  char internal[VENTURI_UNIQUE_ID_BYTES];
} venturiUniqueId;

/* The last value of each enum only makes every non-negative int one of its values. */

typedef enum {
  venturiSuccess = 0,
  venturiUnhandledCudaError = 1,
  venturiSystemError = 2,
  venturiInternalError = 3,
  venturiInvalidArgument = 4,
  venturiInvalidUsage = 5,
  venturiRemoteError = 6,
  venturiInProgress = 7,
  venturiNumResults = 8,
  venturiMaxResult = 0x7fffffff
} venturiResult_t;

typedef enum {
  venturiInt8 = 0,
  venturiChar = 0,
  venturiUint8 = 1,
  venturiInt32 = 2,
  venturiInt = 2,
  venturiUint32 = 3,
  venturiInt64 = 4,
  venturiUint64 = 5,
  venturiFloat16 = 6,
  venturiHalf = 6,
  venturiFloat32 = 7,
  venturiFloat = 7,
  venturiFloat64 = 8,
  venturiDouble = 8,
  venturiBfloat16 = 9,
  venturiFloat8e4m3 = 10,
  venturiFloat8e5m2 = 11,
  venturiNumTypes = 12,
  venturiMaxDataType = 0x7fffffff
} venturiDataType_t;

typedef enum {
  venturiSum = 0,
  venturiProd = 1,
  venturiMax = 2,
  venturiMin = 3,
  venturiAvg = 4,
  venturiNumOps = 5,
  venturiMaxRedOp = 0x7fffffff
} venturiRedOp_t;

typedef enum {
  venturiScalarDevice = 0,        /* Read each time that an operation runs. */
  venturiScalarHostImmediate = 1, /* Read when the operator is created. */
  venturiMaxScalarResidence = 0x7fffffff
} venturiScalarResidence_t;

#define VENTURI_SPLIT_NOCOLOR (-1)

/* Start from VENTURI_CONFIG_INITIALIZER. A field that is left zero comes from its VENTURI_*
 * variable, or else is the default. docs/options.md lists the values. */
typedef struct {
  size_t size;
  const char* link;
  const char* codec;
  const char* memory;
  double timeoutSeconds; /* A negative value waits for ever. */
  size_t chunkBytes;
  size_t stagingBytes;
  size_t maxSms;
  double linkGbps;
  int64_t deterministic; /* A positive value turns it on, and a negative one off. */
  int64_t verify;        /* Likewise. */
  size_t historyBytes;
  const char* historyMemory;
} venturiConfig_t;

#define VENTURI_CONFIG_INITIALIZER \
  {sizeof(venturiConfig_t), NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL}

typedef enum {
  venturiLinkNccl = 0,
  venturiLinkMpi = 1,
  venturiLinkP2p = 2,
  venturiLinkShm = 3,
  venturiLinkUcx = 4,
  venturiNumLinks = 5
} venturiLink_t;

/* Why an operation was given to NCCL uncompressed. */
typedef enum {
  venturiHandOverSmall = 0,     /* NCCL is as fast at its size. */
  venturiHandOverNvlink = 1,    /* NVLink outruns the codec. */
  venturiHandOverManyRanks = 2, /* Among so many ranks, the two have no rings. */
  venturiHandOverCaptured = 3,  /* The nccl link cannot be captured in a graph. */
  venturiHandOverSlower = 4,    /* The verdict leaves its kind to NCCL at every size. */
  venturiHandOverRdma = 5,      /* NCCL has an RDMA fabric that ucx cannot use. */
  venturiNumHandOvers = 6
} venturiHandOver_t;

typedef struct {
  uint64_t rawBytes;
  uint64_t wireBytes;
} venturiTraffic_t;

typedef struct {
  uint64_t operations;
  uint64_t bytes;
} venturiHandOverStats_t;

/* Start from VENTURI_STATS_INITIALIZER. The counts are this rank's, since the creation. */
typedef struct {
  size_t size;
  const char* link;         /* Such as "shm" or "p2p+ucx". The text is never freed. */
  uint64_t rawBytes;        /* What was sent through Venturi, before compression. */
  uint64_t wireBytes;       /* What crossed the link for that, headers included. */
  uint64_t handedOverBytes; /* The size of the operations given to NCCL uncompressed. */
  uint64_t stagingBytes;    /* Device, pinned and host memory that the communicator holds. */
  uint64_t chunkBytes;
  uint64_t host; /* This rank's. Hosts are numbered in the order of their lowest ranks. */
  venturiTraffic_t network;             /* The part of rawBytes and wireBytes that left the host. */
  venturiTraffic_t links[8];            /* The same two by venturiLink_t. */
  venturiHandOverStats_t handedOver[8]; /* By venturiHandOver_t. */
  uint64_t deltaBytes;                  /* The part of rawBytes that went as deltas. */
  uint64_t historyBytes;       /* What the communicator has taken of the process's history. */
  uint64_t historyWantedBytes; /* What it would take to hold all that repeats. */
  /* The islands around this rank, which order a sum: a byte each with its place from 1 on, the
   * outermost lowest. It is 0 where all ranks are in one. */
  uint64_t island;
} venturiStats_t;

#define VENTURI_STATS_INITIALIZER \
  {sizeof(venturiStats_t), NULL, 0, 0, 0, 0, 0, 0, {0, 0}, {{0, 0}}, {{0, 0}}, 0, 0, 0, 0}

VENTURI_API venturiResult_t venturiGetVersion(int* version);
VENTURI_API const char* venturiGetErrorString(venturiResult_t result);

/* The cause of the communicator's last error; for NULL, of this thread's last error. The text stays
 * valid until this thread calls the function again. */
VENTURI_API const char* venturiGetLastError(venturiComm_t comm);

/* Creation is collective, and binds the communicator to the thread's current GPU, if it has one.
 * On failure *comm is NULL. */

/* Call it once, and give the id to every rank. The process must live until they have all joined. */
VENTURI_API venturiResult_t venturiGetUniqueId(venturiUniqueId* uniqueId);
VENTURI_API venturiResult_t venturiCommInitRank(venturiComm_t* comm, int nranks,
                                                venturiUniqueId commId, int rank);
VENTURI_API venturiResult_t venturiCommInitRankConfig(venturiComm_t* comm, int nranks,
                                                      venturiUniqueId commId, int rank,
                                                      const venturiConfig_t* config);

/* One rank for each of `ndev` GPUs of this process. A NULL `devlist` means the first `ndev`. */
VENTURI_API venturiResult_t venturiCommInitAll(venturiComm_t* comms, int ndev, const int* devlist);

/* Takes the ranks and the GPU of an NCCL communicator, which it uses only during the call. */
VENTURI_API venturiResult_t venturiCommInitNccl(venturiComm_t* comm, struct ncclComm* ncclComm,
                                                const venturiConfig_t* config);

/* Every rank of `comm` calls it. Those with one `color` get a new communicator, in which they are
 * ordered by `key`, and then by their old rank. VENTURI_SPLIT_NOCOLOR gets NULL. A NULL `config`
 * means the options of `comm`. */
VENTURI_API venturiResult_t venturiCommSplit(venturiComm_t comm, int color, int key,
                                             venturiComm_t* newcomm, const venturiConfig_t* config);

/* Both free the communicator and accept NULL. Destroy waits for its operations, and returns a
 * failure of theirs that no call has reported yet. Abort ends them, and may come from any thread.
 */
VENTURI_API venturiResult_t venturiCommDestroy(venturiComm_t comm);
VENTURI_API venturiResult_t venturiCommAbort(venturiComm_t comm);

/* The error that made the communicator unusable, or venturiSuccess. Never blocks. */
VENTURI_API venturiResult_t venturiCommGetAsyncError(venturiComm_t comm,
                                                     venturiResult_t* asyncError);

VENTURI_API venturiResult_t venturiCommCount(venturiComm_t comm, int* count);
VENTURI_API venturiResult_t venturiCommUserRank(venturiComm_t comm, int* rank);
/* -1 for a communicator without a GPU. */
VENTURI_API venturiResult_t venturiCommCuDevice(venturiComm_t comm, int* device);
VENTURI_API venturiResult_t venturiCommGetStats(venturiComm_t comm, venturiStats_t* stats);

/* The time that one chunk spent in one stage of the pipeline. Later releases may add fields. */
typedef struct {
  /* "encode", "transfer", "decode", "reduce", "copy" or "digest". Never freed. */
  const char* stage;
  uint64_t beginNs; /* On CLOCK_MONOTONIC, also where the GPU took the time. */
  uint64_t endNs;
  uint64_t bytes; /* Raw bytes, or in a transfer those of the frame. */
} venturiSpan_t;

typedef void (*venturiSpanVisitor_t)(const venturiSpan_t* span, void* context);

/* Traces this rank's operations in between, except those in graphs and those handed to NCCL.
 * Stopping waits for them, and passes each span to `visit`, unless that is NULL, earliest first. */
VENTURI_API venturiResult_t venturiCommStartTrace(venturiComm_t comm);
VENTURI_API venturiResult_t venturiCommStopTrace(venturiComm_t comm, venturiSpanVisitor_t visit,
                                                 void* context);

/* Buffers are device or host memory, of any alignment. An operation starts after the earlier work
 * on `stream`, and later work on that stream sees its result. Its ranks must agree on the count,
 * the type, the operator and the root. On a device-paced link the call returns at once, and what
 * goes wrong later comes from venturiCommGetAsyncError and from the next call. */

VENTURI_API venturiResult_t venturiSend(const void* sendbuff, size_t count,
                                        venturiDataType_t datatype, int peer, venturiComm_t comm,
                                        venturiStream_t stream);
VENTURI_API venturiResult_t venturiRecv(void* recvbuff, size_t count, venturiDataType_t datatype,
                                        int peer, venturiComm_t comm, venturiStream_t stream);

/* A send and a receive in one group. The buffers must not overlap. */
VENTURI_API venturiResult_t venturiSendRecv(const void* sendbuff, size_t sendcount, int sendpeer,
                                            void* recvbuff, size_t recvcount, int recvpeer,
                                            venturiDataType_t datatype, venturiComm_t comm,
                                            venturiStream_t stream);

/* A collective is in place if sendbuff == recvbuff, or, where one of them has a block for each
 * rank, if the other is this rank's block. They may not overlap in any other way. A buffer that
 * only the root uses may be NULL elsewhere. docs/numerics.md states the bits of reductions. */

VENTURI_API venturiResult_t venturiAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                                             venturiDataType_t datatype, venturiRedOp_t op,
                                             venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiReduceScatter(const void* sendbuff, void* recvbuff,
                                                 size_t recvcount, venturiDataType_t datatype,
                                                 venturiRedOp_t op, venturiComm_t comm,
                                                 venturiStream_t stream);
VENTURI_API venturiResult_t venturiReduce(const void* sendbuff, void* recvbuff, size_t count,
                                          venturiDataType_t datatype, venturiRedOp_t op, int root,
                                          venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                                             venturiDataType_t datatype, venturiComm_t comm,
                                             venturiStream_t stream);
VENTURI_API venturiResult_t venturiBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                                             venturiDataType_t datatype, int root,
                                             venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiBcast(void* buff, size_t count, venturiDataType_t datatype,
                                         int root, venturiComm_t comm, venturiStream_t stream);

/* In these three, `count` is that of one block. All-to-all cannot be in place. */
VENTURI_API venturiResult_t venturiGather(const void* sendbuff, void* recvbuff, size_t count,
                                          venturiDataType_t datatype, int root, venturiComm_t comm,
                                          venturiStream_t stream);
VENTURI_API venturiResult_t venturiScatter(const void* sendbuff, void* recvbuff, size_t count,
                                           venturiDataType_t datatype, int root, venturiComm_t comm,
                                           venturiStream_t stream);
VENTURI_API venturiResult_t venturiAlltoAll(const void* sendbuff, void* recvbuff, size_t count,
                                            venturiDataType_t datatype, venturiComm_t comm,
                                            venturiStream_t stream);

/* With a count and a displacement for each rank, in elements. The four arrays are host memory, and
 * are read during the call. */
VENTURI_API venturiResult_t venturiAlltoAllv(const void* sendbuff, const size_t* sendcounts,
                                             const size_t* sdispls, void* recvbuff,
                                             const size_t* recvcounts, const size_t* rdispls,
                                             venturiDataType_t datatype, venturiComm_t comm,
                                             venturiStream_t stream);

/* Deltas: these send what differs from a `base`, such as the last step's weights. All ranks of an
 * operation call this form. The base is as long as recvbuff, or in a send as sendbuff, and may be
 * recvbuff itself. The result never depends on it: where the ranks' bases differ, or one is NULL,
 * the data goes in full. */
VENTURI_API venturiResult_t venturiSendDelta(const void* sendbuff, const void* base, size_t count,
                                             venturiDataType_t datatype, int peer,
                                             venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiRecvDelta(void* recvbuff, const void* base, size_t count,
                                             venturiDataType_t datatype, int peer,
                                             venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiBroadcastDelta(const void* sendbuff, void* recvbuff,
                                                  const void* base, size_t count,
                                                  venturiDataType_t datatype, int root,
                                                  venturiComm_t comm, venturiStream_t stream);
VENTURI_API venturiResult_t venturiAllGatherDelta(const void* sendbuff, void* recvbuff,
                                                  const void* base, size_t sendcount,
                                                  venturiDataType_t datatype, venturiComm_t comm,
                                                  venturiStream_t stream);

/* A sum in which this rank's input is first multiplied by `*scalar`, an element of `datatype`. The
 * operator serves that type on `comm`, and can be destroyed once its last call has returned. */
VENTURI_API venturiResult_t venturiRedOpCreatePreMulSum(venturiRedOp_t* op, const void* scalar,
                                                        venturiDataType_t datatype,
                                                        venturiScalarResidence_t residence,
                                                        venturiComm_t comm);
VENTURI_API venturiResult_t venturiRedOpDestroy(venturiRedOp_t op, venturiComm_t comm);

/* A thread's calls between these run side by side at the outermost end. If one of them was refused,
 * none runs, and the end returns that error too. */
VENTURI_API venturiResult_t venturiGroupStart(void);
VENTURI_API venturiResult_t venturiGroupEnd(void);

#ifdef __cplusplus
}
#endif

#endif /* VENTURI_H_ */
