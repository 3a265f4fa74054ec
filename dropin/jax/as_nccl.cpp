// A library with NCCL's soname, and nothing else. A lookup on its handle goes on in the drop-in,
// which it links.
