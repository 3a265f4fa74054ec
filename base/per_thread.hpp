// State that must still be there when a program calls us from an exit handler or a destructor.
// So no static or thread-local object of the library has a destructor that matters: a process's
// objects are made with `new` and left, and a thread's come from here.
#pragma once

#include <pthread.h>

#include <memory>

#include "base/error.hpp"

namespace venturi {

/// The calling thread's `T`; each `Purpose` has its own. It outlives the thread's thread-local
/// objects, and on the thread that exits it lasts to the end. The library must stay loaded.
template <class T, class Purpose = T>
T& of_this_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void* object) { delete static_cast<T*>(object); }) != 0) {
      throw Error(Status::system_error, "the process has no thread-specific key left");
    }
    return made;
  }();
  if (void* const object = pthread_getspecific(key)) return *static_cast<T*>(object);
  auto object = std::make_unique<T>();
  if (pthread_setspecific(key, object.get()) != 0) throw std::bad_alloc();
  return *object.release();
}

}  // namespace venturi
