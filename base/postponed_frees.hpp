// Freeing device or pinned memory waits for all kernels on the GPU. That never ends if one of them
// waits for a peer which waits for this thread, so a drop-in puts such frees off.
#pragma once

#include <functional>
#include <vector>

namespace venturi {

using Frees = std::vector<std::function<void()>>;

/// While one lives, its thread's frees are added to `list`, and not run.
class PostponeFrees {
 public:
  explicit PostponeFrees(Frees& list);
  ~PostponeFrees();
  PostponeFrees(const PostponeFrees&) = delete;
  PostponeFrees& operator=(const PostponeFrees&) = delete;

 private:
  Frees* outer_;
};

void free_or_postpone(std::function<void()> free) noexcept;

}  // namespace venturi
