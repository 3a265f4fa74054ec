// The process's limits on descriptors, locked memory and the size of files, as errors that name
// them.
#pragma once

#include <functional>
#include <string>

#include "base/descriptor.hpp"

namespace venturi {

/// Throws unless so many more descriptors can be opened. It is for code that would hide their lack.
void require_descriptors(size_t count, const std::string& purpose);

/// Throws unless the limit on locked memory allows so much more than devices have pinned.
void require_lockable_memory(size_t bytes, const std::string& purpose);

/// Waits for `step`, which runs on a thread with a table of descriptors of its own. That holds only
/// `kept`, so there is room even if the process has none. Before Linux 5.9 it is the shared table.
void run_with_own_descriptors(const std::function<void()>& step, int kept = -1);

/// Otherwise writing it would raise SIGXFSZ.
bool may_write_file_of(size_t bytes);

/// A file of shared memory that has no path, with all its pages allocated. A limit on the size of
/// files is an error, and raises no SIGXFSZ.
Descriptor make_memory_file(const char* name, size_t bytes);

}  // namespace venturi
