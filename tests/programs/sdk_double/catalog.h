// The double's GPUs and counters, and the values that they give.
#pragma once
#include "interface.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct Counter {
  std::string name, description, block, expression;
  uint64_t dies, instances_per_die;
  // How many of the SQ block's SQ_LIMIT hardware counters it takes.
  int sq_cost;
  double weight;
};
constexpr int SQ_LIMIT = 2;

// A counter's id is its position here plus one. The weights are small because babeltrace2 prints
// six digits.
inline std::vector<Counter> &counters() {
  static auto *all = new std::vector<Counter>{
      {"SQ_WAVES", "Waves sent to the sequencers.", "SQ", "", 1, 4, 1, 10},
      {"SQ_INSTS_VALU", "Vector instructions.", "SQ", "", 1, 4, 1, 20},
      {"SQ_INSTS_SALU", "Scalar instructions.", "SQ", "", 1, 4, 1, 30},
      {"GRBM_COUNT", "Clock ticks.", "GRBM", "", 1, 1, 0, 7},
      {"TCC_HIT", "Cache hits,\n\"per channel\".", "TCC", "", 2, 600, 0, 100},
      {"FETCH_SIZE", "Kilobytes read.", "", "reduce(TCC_HIT,sum)/16", 1, 1, 0, 0.25},
      {"ALL_OF_SQ", "Too much.", "", "SQ_WAVES+SQ_INSTS_VALU+SQ_INSTS_SALU", 1, 1, 3, 1},
  };
  if (getenv("SDK_DOUBLE_RATIO") && all->back().name == "ALL_OF_SQ")
    all->push_back({"VALU_PER_WAVE", "A ratio.", "", "SQ_INSTS_VALU/SQ_WAVES", 1, 1, 0, 2});
  return *all;
}

// Instance i of a counter is worth weight * scale + i. The last instance comes first, so that a
// reader cannot go by position.
inline std::vector<Record> records_of(const std::vector<uint64_t> &ids, uint64_t scale) {
  std::vector<Record> records;
  for (uint64_t id : ids) {
    const Counter &counter = counters().at(id - 1);
    for (uint64_t i = counter.dies * counter.instances_per_die; i-- > 0;) {
      uint64_t die = i / counter.instances_per_die, instance = i % counter.instances_per_die;
      records.push_back({instance << 32 | die << 16 | id, counter.weight * scale + i});
    }
  }
  return records;
}

constexpr uint64_t FIRST_AGENT_ID = 500;

// One agent for each node of the driver's topology.
inline const std::vector<Agent> &agents() {
  static auto *all = [] {
    auto *found = new std::vector<Agent>;
    int32_t cpus = 0, gpus = 0;
    for (uint32_t node = 0;; node++) {
      auto path = "/sys/devices/virtual/kfd/kfd/topology/nodes/" + std::to_string(node) + "/gpu_id";
      FILE *file = fopen(path.c_str(), "r");
      if (!file)
        return found;
      unsigned gpu_id = 0;
      bool gpu = fscanf(file, "%u", &gpu_id) == 1 && gpu_id != 0;
      fclose(file);
      Agent agent{sizeof(Agent), FIRST_AGENT_ID + node, gpu ? GPU : CPU};
      agent.name = gpu ? "gfx90a" : "cpu";
      agent.product_name = "Test double";
      agent.node_id = node;
      agent.logical_node_type_id = gpu ? gpus++ : cpus++;
      agent.runtime_visibility = 1;
      found->push_back(agent);
    }
  }();
  return *all;
}
