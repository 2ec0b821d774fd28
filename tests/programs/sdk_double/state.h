// What tools have configured, and the switches with which tests provoke errors.
#pragma once
#include "catalog.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

struct Context {
  std::atomic<bool> started{false};
  std::map<int, OnTrace *> tracers;
  OnDispatch *on_dispatch = nullptr;
  OnRecords *on_records = nullptr;
  OnDeviceStart *on_device_start = nullptr;
  void *device_data = nullptr;
  uint64_t agent = 0, config = 0, samples = 0;
};

// A handle is a position plus one. Both lists grow only while a tool is initialised.
struct State {
  std::deque<Context> contexts;
  std::deque<std::vector<uint64_t>> configs;
  std::atomic<bool> initializing{false}, hsa_loaded{false}, finalized{false};
};

inline State &state() {
  static auto *only = new State;
  return *only;
}

inline long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text ? atol(text) : otherwise;
}

// SDK_DOUBLE_LOG=1 prints each of these calls. SDK_DOUBLE_FAIL=NAME fails that one, after
// SDK_DOUBLE_FAIL_AFTER successes.
inline bool fails(const char *name) {
  static std::atomic<long> calls{0};
  if (setting("SDK_DOUBLE_LOG", 0))
    dprintf(1, "sdk call=%s\n", name);
  const char *chosen = getenv("SDK_DOUBLE_FAIL");
  return chosen && !strcmp(chosen, name) && calls++ >= setting("SDK_DOUBLE_FAIL_AFTER", 0);
}
