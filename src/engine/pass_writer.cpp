#include "engine/pass_writer.hpp"

#include <thread>

#include "core/faults.hpp"
#include "core/log.hpp"
#include "dist/messages.hpp"

namespace reelmark::engine {
namespace {

// Matrix is no aggregate, so it cannot travel as it is.
struct SentArray {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;
};

struct SentVideo {
  Digest video;
  std::uint64_t damaged_frames = 0;
  std::map<std::string, SentArray> arrays;
  std::map<std::string, HalfMatrix> half_arrays;
};

struct Parcel {
  std::size_t buffer = 0;
  std::vector<SentVideo> videos;
};

// Rank r writes for destination r mod `count`. Several ranks that write for one divide its senders.
int writer_of(std::size_t destination, std::size_t count, const Group& world) {
  const auto ranks = static_cast<std::size_t>(world.size());
  if (count >= ranks) return static_cast<int>(destination % ranks);
  const std::size_t writers = (ranks - destination - 1) / count + 1;
  return static_cast<int>(destination + world.rank() / count % writers * count);
}

}  // namespace

PassWriter::PassWriter(const std::set<Destination>& destinations, double save_seconds, const Group& world)
    : rank_(world.rank()), save_requests_(save_requests()) {
  const bool divides = world.size() > 1 && destinations.size() > 1;
  // A result waits at its sender and then at its writer, for `save_seconds` in all.
  send_seconds_ = divides ? save_seconds / 16 : 0;
  for (const Destination& destination : destinations) {
    places_[destination] = buffers_.size();
    buffers_.push_back({.videos = ShardWriter(destination.first, save_seconds - send_seconds_),
                        .writer = writer_of(buffers_.size(), destinations.size(), world)});
  }
  if (divides) mailbox_.emplace(world);
}

PassWriter::~PassWriter() {
  if (!mailbox_ || mailbox_->is_closed()) return;
  try {
    drain([this] { flush(); });
  } catch (const std::exception& error) {
    warn_from_any_rank(error.what());  // Throwing would hide the error that ended the pass.
  }
}

void PassWriter::add(const Destination& destination, VideoArrays video) {
  buffers_[places_.at(destination)].videos.add(std::move(video));
}

void PassWriter::send(std::size_t buffer) {
  Parcel parcel{.buffer = buffer};
  for (VideoArrays& video : buffers_[buffer].videos.take()) {
    SentVideo& sent = parcel.videos.emplace_back(video.video, video.damaged_frames);
    sent.half_arrays = std::move(video.half_arrays);
    for (auto& [name, array] : video.arrays)
      sent.arrays[name] = {.rows = array.rows, .columns = array.columns, .values = std::move(array.values)};
  }
  if (!parcel.videos.empty()) mailbox_->send(buffers_[buffer].writer, encode_message(parcel));
}

void PassWriter::receive() {
  if (!mailbox_) return;
  for (std::string& message : mailbox_->receive()) {
    Parcel parcel = decode_message<Parcel>(std::move(message));
    for (SentVideo& sent : parcel.videos) {
      VideoArrays video{.video = sent.video,
                        .damaged_frames = sent.damaged_frames,
                        .half_arrays = std::move(sent.half_arrays)};
      for (auto& [name, array] : sent.arrays)
        video.arrays.try_emplace(name, array.rows, array.columns).first->second.values.swap(array.values);
      buffers_.at(parcel.buffer).videos.add(std::move(video));
    }
  }
}

// Nothing more is sent to a writer that has fallen behind, so its senders then save their results themselves.
void PassWriter::poll() {
  receive();
  std::vector<std::size_t> due;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const auto& [videos, writer] = buffers_[i];
    if (writer != rank_ && videos.age() > send_seconds_ && !mailbox_->awaits(writer)) due.push_back(i);
  }
  for (const std::size_t buffer : due) send(buffer);
  for (Buffer& buffer : buffers_) buffer.videos.flush_if_due();
}

void PassWriter::flush() {
  for (Buffer& buffer : buffers_) buffer.videos.flush();
}

bool PassWriter::flush_if_requested() {
  const unsigned requests = save_requests();
  if (std::exchange(save_requests_, requests) == requests) return false;
  flush();
  return true;
}

std::size_t PassWriter::results_written() const {
  std::size_t count = 0;
  for (const Buffer& buffer : buffers_) count += buffer.videos.videos_written();
  return count;
}

void PassWriter::finish(const std::function<void()>& while_waiting) {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].writer != rank_) send(i);
  }
  drain(while_waiting);
}

void PassWriter::drain(const std::function<void()>& while_waiting) {
  if (mailbox_) mailbox_->close();
  while (mailbox_ && !mailbox_->is_closed()) {
    receive();
    for (Buffer& buffer : buffers_) buffer.videos.flush_if_due();
    while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  flush();
}

}  // namespace reelmark::engine
