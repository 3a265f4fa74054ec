// Preloaded, it stands for a launcher that has no name service.

// NOLINTNEXTLINE(readability-identifier-naming): the name is MPI's.
extern "C" int PMPI_Publish_name() { return 1; }
