// Finds races between the programs of one launch, which run one after another and tell `watch` of each access.
//
// Two accesses race if different programs make them, they touch the same bytes, one writes, one is not atomic, and no
// chain of signals leads from the first to the second. Two stores of the same value do not race.
//
// Each cell of memory has a shadow for each kind of access, which holds the last two programs that made one. Signals
// form a graph. Here program 0 stores, and then counts itself off, and program 1 counts itself off, and then loads:
//
//     program 0:   store (time 0)    release of the counter, as signal A (time 1)
//     program 1:   acquire of the counter, which leads to A    load
//
// The load finds the store in the shadow. It searches back through the signals that it has acquired, and A shows that it
// has heard from program 0 at time 1. That is later than the store, so the two are in order.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXPORT extern "C" __attribute__((visibility("default")))

// races.py declares these three too.
struct Site {
  unsigned bytes, writes, is_atomic, acquires, releases;
};

struct Region {
  char *start;
  unsigned long bytes, cell_bytes;
};

struct Race {
  unsigned long was_found, address;
  unsigned first_program, second_program;
};

namespace {

enum Kind { LOAD, STORE, ATOMIC_LOAD, ATOMIC_STORE, KINDS };
constexpr bool CONFLICTS[KINDS][KINDS] = {
    {false, true, false, true}, {true, true, true, true}, {false, true, false, false}, {true, true, false, false}};

struct Access {
  unsigned program;  // counted from 1, so that memory which is all zeros holds none
  unsigned time, site;
};

struct History {
  Access last, by_another;
};

struct Shadow {
  History *histories[KINDS];
  unsigned *signals;  // the latest at each cell
  bool has_seen[KINDS];
};

struct Signal {
  unsigned program, time;
  unsigned earlier[2];  // the signals that it passes on, or 0
  unsigned searched_by;
};

struct Heard {
  unsigned by_program, time;
};

template <class T> struct Stack {
  T *items;
  unsigned long count, room;
  bool push(T item) {
    if (count == room) {
      void *larger = realloc(items, (2 * room + 64) * sizeof(T));
      if (!larger) return false;
      items = static_cast<T *>(larger), room = 2 * room + 64;
    }
    items[count++] = item;
    return true;
  }
};

const Site *sites;
const Region *regions;
Race *races;  // one for each pair of sites
unsigned site_count, region_count, grid[3];
Shadow *shadows;
Heard *heard;  // for each program, how much of it the running one has been found to have heard
Stack<Signal> signals;
Stack<unsigned> unsearched;
unsigned running, now, acquired;
bool is_out_of_memory;

// Only the pages that are written take any memory.
template <class T> T *reserve(unsigned long count) {
  void *memory = mmap(nullptr, (count + 1) * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  is_out_of_memory |= memory == MAP_FAILED;
  return memory == MAP_FAILED ? nullptr : static_cast<T *>(memory);
}

template <class T> void give_back(T *memory, unsigned long count) {
  if (memory) munmap(memory, (count + 1) * sizeof(T));
}

unsigned long cells_of(const Region &region) { return region.bytes / region.cell_bytes; }
unsigned long program_count() { return (unsigned long)grid[0] * grid[1] * grid[2]; }

unsigned new_signal(unsigned other) {
  is_out_of_memory |= !signals.push({running, now, {acquired, other}, 0});
  return signals.count - 1;
}

// The search stops as soon as it can, and goes on from there next time. So a lock's next holder looks at one signal.
bool is_ordered(const Access &access) {
  const Heard &from = heard[access.program];
  while (from.by_program != running || from.time <= access.time) {
    if (!unsearched.count) return false;
    Signal &signal = signals.items[unsearched.items[--unsearched.count]];
    if (signal.searched_by == running) continue;
    signal.searched_by = running;
    Heard &so_far = heard[signal.program];
    if (so_far.by_program != running || so_far.time < signal.time) so_far = {running, signal.time};
    for (unsigned earlier : signal.earlier)
      if (earlier) is_out_of_memory |= !unsearched.push(earlier);
  }
  return true;
}

void compare(const Access &earlier, unsigned site, char *address) {
  if (!earlier.program || earlier.program == running || is_ordered(earlier)) return;
  Race &race = races[earlier.site * site_count + site];
  // Threads come in any order. Of the first program that races, the lowest address is the one that a reader expects.
  if (!race.was_found || (race.second_program == running - 1 && (unsigned long)address < race.address))
    race = {true, (unsigned long)address, earlier.program - 1, running - 1};
}

// The region that holds an address, or `region_count`.
unsigned region_of(const char *address) {
  unsigned at = 0;
  while (at < region_count && (unsigned long)(address - regions[at].start) >= regions[at].bytes) ++at;
  return at;
}

}  // namespace

EXPORT void watch(unsigned number, unsigned x, unsigned y, unsigned z, char *address, unsigned long bits) {
  unsigned at = region_of(address), program = 1 + x + grid[0] * (y + grid[1] * z);
  if (at == region_count || is_out_of_memory) return;
  if (program != running) running = program, now = acquired = unsearched.count = 0;
  const Site &site = sites[number];
  Shadow &shadow = shadows[at];
  unsigned long first = (address - regions[at].start) / regions[at].cell_bytes;
  unsigned kind = (site.is_atomic ? ATOMIC_LOAD : LOAD) + site.writes;

  if (unsigned latest = site.acquires ? shadow.signals[first] : 0) {
    acquired = new_signal(latest);
    is_out_of_memory |= !unsearched.push(latest);
  }
  bool changes_nothing = kind == STORE && !memcmp(address, &bits, site.bytes);
  for (unsigned long cell = first; cell < first + site.bytes / regions[at].cell_bytes; ++cell) {
    History &own = shadow.histories[kind][cell];
    bool repeats_a_store = changes_nothing && own.last.program;
    for (unsigned other = 0; other < KINDS && !repeats_a_store; ++other) {
      if (!CONFLICTS[kind][other] || !shadow.has_seen[other]) continue;
      const History &history = shadow.histories[other][cell];
      compare(history.last, number, address);
      // The store before the last one was of the same value, or has been reported already.
      if (other != STORE || kind == STORE) compare(history.by_another, number, address);
    }
    if (own.last.program != running) own.by_another = own.last;
    own.last = {running, now, number};
  }
  shadow.has_seen[kind] = true;
  if (site.releases) ++now, shadow.signals[first] = new_signal(shadow.signals[first]);
}

EXPORT void begin_watching(const Site *all_sites, unsigned sites_given, const Region *written, unsigned regions_given, Race *found,
                  unsigned x, unsigned y, unsigned z) {
  sites = all_sites, site_count = sites_given, regions = written, region_count = regions_given, races = found;
  grid[0] = x, grid[1] = y, grid[2] = z;
  running = signals.count = 0;
  is_out_of_memory = !signals.push({});  // so that 0 stands for no signal
  heard = reserve<Heard>(program_count());
  shadows = reserve<Shadow>(region_count);
  for (unsigned at = 0; shadows && at < region_count; ++at) {
    for (History *&histories : shadows[at].histories) histories = reserve<History>(cells_of(regions[at]));
    shadows[at].signals = reserve<unsigned>(cells_of(regions[at]));
  }
}

// Gives the site and the program of the last write to an address, and says whether there was one.
EXPORT bool last_write(char *address, unsigned *site, unsigned *program) {
  unsigned at = region_of(address);
  if (at == region_count || is_out_of_memory) return false;
  unsigned long cell = (address - regions[at].start) / regions[at].cell_bytes;
  const Access &plain = shadows[at].histories[STORE][cell].last, &atomic = shadows[at].histories[ATOMIC_STORE][cell].last;
  const Access &last = atomic.program > plain.program ? atomic : plain;
  *site = last.site, *program = last.program - 1;
  return last.program;
}

EXPORT bool ran_out_of_memory() { return is_out_of_memory; }

EXPORT void end_watching() {
  for (unsigned at = 0; shadows && at < region_count; ++at) {
    for (History *histories : shadows[at].histories) give_back(histories, cells_of(regions[at]));
    give_back(shadows[at].signals, cells_of(regions[at]));
  }
  give_back(shadows, region_count);
  give_back(heard, program_count());
}
