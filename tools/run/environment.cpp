#include "tools/run/environment.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/options.hpp"
#include "tools/support/installation.hpp"

namespace venturi::run {
namespace {

namespace fs = std::filesystem;

void set(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) throw_errno(concat("setting ", name));
}

/// Ours go before what was preloaded already, which may be an NCCL. Only a sanitizer must be first.
void preload(const std::vector<fs::path>& libraries) {
  std::string first;
  std::string last;
  std::string before = variable("LD_PRELOAD");
  std::ranges::replace(before, ':', ' ');
  std::istringstream entries(before);
  for (std::string entry; entries >> entry;) {
    const std::string name = fs::path(entry).filename();
    if (name.starts_with("libventuri_")) continue;
    (name.starts_with("libasan") || name.starts_with("libclang_rt") ? first : last) += entry + ':';
  }
  // A space would split the entry, so such a folder is searched instead.
  const std::string folder = libraries.front().parent_path();
  const bool by_name = folder.find(' ') != std::string::npos;
  if (by_name) {
    const std::string searched = variable("LD_LIBRARY_PATH");
    set("LD_LIBRARY_PATH", searched.empty() ? folder : folder + ':' + searched);
  }
  for (const fs::path& library : libraries)
    first += (by_name ? library.filename() : library).string() + ':';
  std::string all = first + last;
  all.pop_back();
  set("LD_PRELOAD", all);
}

/// These programs open NCCL by path, past any preload. A path that was set names the real one.
void redirect_loaders(const fs::path& drop_in) {
  for (const char* name : {"VLLM_NCCL_SO_PATH", "SGLANG_NCCL_SO_PATH"}) {
    const fs::path theirs = variable(name);
    if (!theirs.empty() && theirs.filename() != drop_in.filename() &&
        variable("VENTURI_NCCL_LIBRARY").empty()) {
      set("VENTURI_NCCL_LIBRARY", theirs);
    }
    set(name, drop_in);
  }
}

}  // namespace

void set_up_environment(const std::string& tally_name, bool observes) {
  const fs::path folder = support::library_folder();
  const fs::path for_nccl = folder / "libventuri_nccl.so";
  std::vector<fs::path> libraries = {folder / "libventuri_mpi.so"};
  if (VENTURI_WITH_NCCL != 0) {
    libraries.push_back(for_nccl);
    redirect_loaders(for_nccl);
    const std::string searched = variable("PYTHONPATH");
    set("PYTHONPATH", (searched.empty() ? "" : searched + ':') + (folder / "venturi").string());
  }
  for (const fs::path& library : libraries) {
    if (!fs::exists(library))
      throw Error(Status::system_error, "the drop-in ", library, " is missing");
  }
  if (folder.string().find(':') != std::string::npos) {
    throw Error(Status::system_error, "the loader cannot preload from ", folder,
                ", which has a colon");
  }
  preload(libraries);
  set("VENTURI_RUN_TALLY", tally_name);
  if (observes) set("VENTURI_OBSERVE", "1");
}

}  // namespace venturi::run
