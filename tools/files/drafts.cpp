#include "tools/files/drafts.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

#include "base/error.hpp"

namespace venturi::files {
namespace {

std::atomic<const Drafts::Link*> latest_draft = nullptr;

void remove_drafts() {
  for (const Drafts::Link* link = latest_draft; link != nullptr; link = link->earlier) {
    if (unlink(link->path.c_str()) != 0) rmdir(link->path.c_str());
  }
}

void remove_drafts_and_die(int signal) {
  remove_drafts();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Drafts::~Drafts() {
  if (links_.empty()) return;
  remove_drafts();
  keep();
}

std::string Drafts::add_in(const std::filesystem::path& folder) {
  for (const int signal : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    if (std::signal(signal, remove_drafts_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  std::random_device random;
  add(folder / concat(".venturi-", std::hex, random(), random()));
  return links_.back().path;
}

void Drafts::add(std::string path) {
  links_.push_back({std::move(path), latest_draft});
  latest_draft = &links_.back();
}

void Drafts::keep() {
  latest_draft = nullptr;
  links_.clear();
}

}  // namespace venturi::files
