// What a checked kernel calls. check_table.py lays out the table, and this file follows library.metal's rules.

static inline bool tt_in_storage(device long* limits, long at, long bytes) {
  return at >= limits[1] && at <= limits[2] - bytes;
}

static inline bool tt_in_view(device long* limits, long at, long bytes) {
  if (at < 0 || at > limits[3] - bytes) return false;
  for (int level = 4; level < 8 && limits[level] != 0; level += 2) {
    at %= limits[level];
    if (at > limits[level + 1] - bytes) return false;
  }
  return true;
}

// Counts an element, and describes it if it is the first. A thread that runs `alone`, as on the stand-in, may also put
// an earlier element of the same program in its place, which is the one that a reader expects.
static inline void tt_note(device long* slot, long tensor, uint3 program, uint element, long at, bool alone) {
  bool is_first = atomic_fetch_add_explicit((device atomic_uint*)slot, 1u, memory_order_relaxed) == 0;
  if (!is_first && !(alone && element < slot[5] && program.x == slot[2] && program.y == slot[3] && program.z == slot[4]))
    return;
  slot[1] = tensor;
  slot[2] = program.x;
  slot[3] = program.y;
  slot[4] = program.z;
  slot[5] = element;
  slot[6] = at;
}

// Whether an access may be carried out. Where threads hold copies of an element, only one `counts`.
static inline bool tt_allow(device long* limits, long at, long bytes, device long* slots, long tensor, uint3 program,
                            uint element, bool counts, bool alone) {
  if (tt_in_view(limits, at, bytes)) return true;
  bool allowed = tt_in_storage(limits, at, bytes);
  if (counts) tt_note(slots + (allowed ? 7 : 0), tensor, program, element, at, alone);
  return allowed;
}

static inline bool tt_poisons(device long* table, long site, device long* slot, uint3 program, uint element) {
  tt_note(slot, 0, program, element, 0, true);
  return table[1] == site || table[1] == -2;
}

// Only the CPU stand-in can call a function of the host. The first field of the table leads to stand_in/races.cpp.
static inline bool tt_watch(device long* table, uint site, uint3 program, device char* address, ulong bits) {
  auto watch = (void (*)(uint, uint, uint, uint, char*, ulong))table[0];
  if (watch) watch(site, program.x, program.y, program.z, address, bits);
  return true;
}
