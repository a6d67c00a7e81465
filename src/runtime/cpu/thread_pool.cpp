#include <unistd.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/cpu/parallel.hpp"

namespace situ3d {
namespace {

/// Helper threads of one process. They serve one caller at a time; others work alone meanwhile.
class Crew {
 public:
  pid_t process() const { return process_; }

  void run(int workers, ThreadPool::Task task, void* state) {
    // Not a mutex, because a signal handler can come back here on the thread that has the turn.
    if (taken_.exchange(true)) return task(state);

    std::unique_lock lock(mutex_);
    hire(workers - 1);
    task_ = task;
    state_ = state;
    openings_ = workers - 1;
    lock.unlock();
    work_posted_.notify_all();
    task(state);
    lock.lock();
    openings_ = 0;  // The work has run out, so latecomers need not start.
    work_done_.wait(lock, [&] { return busy_ == 0; });
    taken_ = false;
  }

 private:
  void hire(int wanted) {
    try {
      for (; helpers_ < wanted; ++helpers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // At the system's limit of threads or memory, fewer helpers do the same work.
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      work_posted_.wait(lock, [&] { return openings_ > 0; });
      --openings_;
      ++busy_;
      lock.unlock();
      task_(state_);
      lock.lock();
      if (--busy_ == 0) work_done_.notify_one();
    }
  }

  const pid_t process_ = getpid();
  std::atomic<bool> taken_ = false;
  std::mutex mutex_;
  std::condition_variable work_posted_;
  std::condition_variable work_done_;
  ThreadPool::Task task_ = nullptr;
  void* state_ = nullptr;
  int helpers_ = 0;
  int openings_ = 0;
  int busy_ = 0;
};

class ForkSafePool final : public ThreadPool {
 public:
  void run(int workers, Task task, void* state) override { crew().run(workers, task, state); }

 private:
  // A forked child has none of the helpers and may find their locks held, so it leaves the old
  // crew untouched. No crew is ever destroyed: exit need not wait for threads.
  Crew& crew() {
    Crew* current = crew_.load();
    if (current != nullptr && current->process() == getpid()) return *current;
    auto fresh = std::make_unique<Crew>();
    return crew_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
  }

  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace

ThreadPool& shared_thread_pool() {
  static ForkSafePool pool;
  return pool;
}

}  // namespace situ3d
