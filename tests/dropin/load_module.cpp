// Loads a module as Python does, where nothing else sees it, and calls its broadcast().
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* module = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  return module == nullptr ? 2 : reinterpret_cast<int (*)()>(dlsym(module, "broadcast"))();
}
