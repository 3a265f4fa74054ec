// Loads modules as Python does, where nothing else sees them. Then it calls each one's run(), from
// the last to the first.
#include <dlfcn.h>

#include <vector>

int main(int argc, char** argv) {
  std::vector<void*> modules;
  for (int i = 1; i < argc; ++i) modules.push_back(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL));
  for (; !modules.empty(); modules.pop_back()) {
    if (modules.back() == nullptr) return 2;
    if (reinterpret_cast<int (*)()>(dlsym(modules.back(), "run"))() != 0) return 1;
  }
}
