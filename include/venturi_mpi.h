/* Creates a Venturi communicator in an MPI program. */
#ifndef VENTURI_MPI_H_
#define VENTURI_MPI_H_

#include <mpi.h>

#include "venturi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over `mpiComm`, whose ranks it takes, and never deferred by a group. `config` may be
 * NULL. Venturi talks on a duplicate, and only from the thread that calls it. Destroy the
 * communicator before MPI_Finalize. */
VENTURI_API venturiResult_t venturiCommInitMpi(venturiComm_t* comm, MPI_Comm mpiComm,
                                               const venturiConfig_t* config);

#ifdef __cplusplus
}
#endif

#endif /* VENTURI_MPI_H_ */
