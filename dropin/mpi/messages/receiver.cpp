#include "dropin/mpi/messages/receiver.hpp"

#include "dropin/common.hpp"

namespace venturi::dropin::messages {

void Receiver::release(const Context* context) {
  if (watched_.held.empty()) return;
  const auto last =
      std::ranges::find(watched_.held.rbegin(), watched_.held.rend(), context, &Incoming::context);
  if (last != watched_.held.rend()) (*last)->leave_to_mpi();
}

void Receiver::refuse(const Note& offer) {
  is_told(offer.from) = false;
  channel_.send(offer.from, {.kind = Note::refusal, .id = offer.id});
}

void Receiver::on_note(const Note& note, bool is_away) {
  if (note.kind == Note::offer) {
    std::shared_ptr<Context> context = contexts_.with_id(note.context);
    if (!context || is_away) return refuse(note);
    if (std::exchange(is_told(note.from), false)) channel_.send(note.from, {Note::back});
    offers_.push_back({note, std::move(context)});
    return;
  }
  const auto is_withdrawn = [&](const Note& offer) {
    return offer.from == note.from && offer.id == note.id;
  };
  if (const auto open = std::ranges::find_if(offers_, is_withdrawn, &Offer::note);
      open != offers_.end()) {
    open->is_withdrawn = true;
    if (!open->is_probed) offers_.erase(open);
    return;
  }
  for (Incoming* receive : watched_.crossing) {
    if (is_withdrawn(*receive->offer())) return receive->disclaim();
  }
}

Incoming* Receiver::first_receive_for(const Offer& offer) {
  const std::list<Incoming*>& receives = offer.context->receives;
  const auto found = std::ranges::find_if(
      receives, [&](const Incoming* receive) { return receive->matches(offer.note); });
  return found != receives.end() ? *found : nullptr;
}

Receiver::Turn Receiver::turn_of(Offer& offer, int tag) {
  Note& note = offer.note;
  Counts& received = offer.context->peer(note.source).received;
  if (received.lag(note.earlier, tag)) {
    for (Incoming* receive : offer.context->receives) {
      const int source = receive->message().peer;
      if (source == note.source || source == MPI_ANY_SOURCE) receive->look();
    }
  }
  if (!received.lag(note.earlier, tag)) {
    // With more received, it has come by MPI, ahead of its withdrawal.
    const bool is_next = received.of(note.tag) == note.earlier.of(note.tag);
    return is_next && offer.context->comm != MPI_COMM_NULL ? Turn::now : Turn::never;
  }
  // An earlier message is on its way, or has another tag and may be received only after this one.
  if (!offer.lagging) offer.lagging.emplace(policy_.short_patience(note.bytes));
  return offer.lagging->expired() ? Turn::never : Turn::later;
}

bool Receiver::try_to_match(Offer& offer, bool may_accept) {
  for (Incoming* receive = nullptr; (receive = first_receive_for(offer)) != nullptr;) {
    if (!receive->is_sure() && receive->look()) continue;
    const Turn turn = turn_of(offer, receive->message().tag);
    if (!receive->matches(offer.note)) continue;  // An earlier message has taken it.
    if (turn == Turn::later) return false;
    if (turn == Turn::now) receive->set_matched();
    if (turn == Turn::never || !receive->is_sure() || offer.is_withdrawn) {
      refuse(offer.note);
    } else {
      receive->claim(offer.note);
      answer(*receive, may_accept);
    }
    return true;
  }
  return false;
}

void Receiver::post_held_receives_with_messages() {
  for (auto at = watched_.held.begin(); at != watched_.held.end();) {
    Incoming& receive = **at++;
    int found = 0;
    PMPI_Iprobe(MPI_ANY_SOURCE, receive.message().tag, receive.message().comm, &found,
                MPI_STATUS_IGNORE);
    if (found != 0) receive.leave_to_mpi();
  }
}

void Receiver::match(bool may_accept) {
  post_held_receives_with_messages();
  offers_.remove_if([&](Offer& offer) { return try_to_match(offer, may_accept); });
}

const Note* Receiver::find(const Message& wanted) {
  for (auto at = offers_.begin(); at != offers_.end();) {
    const Note& note = at->note;
    const bool fits = at->context->comm == wanted.comm && wanted.takes(note.source, note.tag) &&
                      first_receive_for(*at) == nullptr;
    const Turn turn = fits ? turn_of(*at, wanted.tag) : Turn::later;
    if (turn == Turn::now) {
      at->is_probed = true;
      return &note;
    }
    if (turn == Turn::never) refuse(note);
    at = turn == Turn::never ? offers_.erase(at) : std::next(at);
  }
  return nullptr;
}

void Receiver::decline(const Note& offer) {
  refuse(offer);
  offers_.remove_if(
      [&](const Offer& open) { return open.note.from == offer.from && open.note.id == offer.id; });
}

bool Receiver::has_room_for(u64 bytes) const {
  u64 used = 0;
  for (const Incoming* receive : watched_.crossing) used += receive->packed_bytes();
  return used == 0 || used + bytes <= budget_bytes_;
}

int Receiver::free_chunk_tag() {
  constexpr int tags = 32768 - Channel::first_chunk_tag;
  for (int tried = 0; tried < tags; ++tried) {
    const int tag = Channel::first_chunk_tag + (last_chunk_tag_ = (last_chunk_tag_ + 1) % tags);
    const auto has_it = [&](Incoming* receive) { return receive->chunks()->tag() == tag; };
    if (std::ranges::none_of(watched_.crossing, has_it)) return tag;
  }
  throw Error(Status::system_error, "other messages have taken all of MPI's tags");
}

void Receiver::answer(Incoming& receive, bool may_accept) {
  const Note offer = *receive.offer();
  if (may_accept && receive.can_take_chunks() &&
      (!receive.needs_unpacking() || has_room_for(offer.bytes))) {
    try {
      receive.take_chunks(coder_, free_chunk_tag());
    } catch (const Error& error) {
      say_once(LogLevel::warn, concat("messages are left to MPI: ", error.what()));
    }
  }
  if (receive.chunks() == nullptr) {
    receive.disclaim();
    return refuse(offer);
  }
  receive.chunks()->advance();
  is_told(offer.from) = false;
  channel_.send(offer.from, {.kind = Note::acceptance,
                             .on_device = receive.decodes_on_device(),
                             .id = offer.id,
                             .tag = receive.chunks()->tag()});
}

void Receiver::advance() {
  for (Incoming* receive : watched_.crossing) receive->chunks()->advance();
}

void Receiver::release_all() {
  while (!watched_.held.empty()) watched_.held.front()->leave_to_mpi();
}

bool& Receiver::is_told(int peer) {
  return is_told_.try_emplace(peer, channel_.presumes_away()).first->second;
}

// Only an offer or our answer to one undoes it, so a rank that makes none reads at most one.
void Receiver::tell_away(int peer) {
  if (peer != channel_.rank() && !std::exchange(is_told(peer), true))
    channel_.send(peer, {Note::away});
}

void Receiver::hand_over() {
  release_all();
  for (Incoming* receive : watched_.large) {
    const int source = receive->message().peer;
    if (receive->chunks() != nullptr) {
      receive->chunks()->hand_over();
    } else if (source != MPI_ANY_SOURCE) {
      tell_away(receive->context()->in_job(source));
    } else if (!channel_.presumes_away()) {
      for (const int peer : receive->context()->ranks) tell_away(peer);
    } else {
      for (const auto& known : is_told_) tell_away(known.first);
    }
  }
}

}  // namespace venturi::dropin::messages
