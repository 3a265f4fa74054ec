// A library that is opened at run time, and stays loaded.
#pragma once

#include <dlfcn.h>

#include <array>
#include <climits>

#include "base/error.hpp"

namespace venturi {

class SharedLibrary {
 public:
  /// A copy that the process has loaded already is found by its name too, wherever it came from.
  explicit SharedLibrary(const char* name)
      : name_(name), handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw Error(Status::system_error, "cannot load ", dlerror());
  }

  /// For code in a shared library: one in the same folder.
  [[gnu::visibility("hidden")]] static SharedLibrary beside_this_one(const std::string& name) {
    Dl_info unused{};
    void* own = nullptr;
    std::array<char, PATH_MAX> folder{};
    dladdr1(reinterpret_cast<void*>(&beside_this_one), &unused, &own, RTLD_DL_LINKMAP);
    dlinfo(own, RTLD_DI_ORIGIN, folder.data());
    return SharedLibrary(concat(folder.data(), '/', name).c_str());
  }

  static bool is_loaded(const char* name) {
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) != nullptr;
  }

  [[nodiscard]] void* handle() const { return handle_; }
  [[nodiscard]] bool has(const char* symbol) const { return dlsym(handle_, symbol) != nullptr; }

  template <class Function>
  Function* find(const char* symbol) const {
    auto* function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    if (function == nullptr)
      throw Error(Status::system_error, name_, " is too old: it lacks ", symbol);
    return function;
  }

 private:
  std::string name_;
  void* handle_;
};

}  // namespace venturi

/// In a struct that has a SharedLibrary called `library`: a member that points to the function.
#define VENTURI_IMPORT(function) \
  decltype(::function)* const function = library.find<decltype(::function)>(#function)
