// With TEAMS, 2^team_bits work-items share each unit of work along the launch's first side. A work-group is one wave,
// and holds as many teams as fit. Neighbouring work-items are of one team with ALONG, and otherwise of neighbouring teams.
#if TEAMS
#define WAVE (1 << WAVE_BITS)
#define TEAM_KERNEL __kernel __attribute__((reqd_work_group_size(WAVE, 1, 1))) void

// A team beyond the last unit must still reach the barriers. It gets that unit's number, and does no work.
#define BEGIN_TEAM(unit, second)                                                                   \
  __local lanes shared[WAVE];                                                                      \
  const int seat = get_local_id(0);                                                                \
  const int team = 1 << team_bits;                                                                 \
  const int teams = WAVE >> team_bits;                                                             \
  const int member = ALONG ? seat & (team - 1) : seat >> (WAVE_BITS - team_bits);                  \
  const int own_unit = get_group_id(0) * teams + (ALONG ? seat >> team_bits : seat & (teams - 1)); \
  const int unit = min(own_unit, (items_across >> team_bits) - 1);                                 \
  const bool has_work = unit == own_unit;                                                          \
  const bool is_leader = has_work && member == 0;                                                  \
  const int second = get_global_id(1);                                                             \
  BEGIN_WATCH()

// Afterwards every member holds the team's total. Each round halves the partial results.
#define FOLD_TEAM(total, OP)                                         \
  shared[seat] = total;                                              \
  barrier(CLK_LOCAL_MEM_FENCE);                                      \
  for (int left = team >> 1; left > 0; left >>= 1) {                 \
    if (member < left) {                                             \
      const lanes own = shared[seat];                                \
      const lanes other = shared[seat + left * (ALONG ? 1 : teams)]; \
      shared[seat] = OP(own, other);                                 \
    }                                                                \
    barrier(CLK_LOCAL_MEM_FENCE);                                    \
  }                                                                  \
  total = shared[seat - member * (ALONG ? 1 : teams)];               \
  barrier(CLK_LOCAL_MEM_FENCE)
#else
#define TEAM_KERNEL __kernel void
#define BEGIN_TEAM(unit, second) \
  BEGIN(unit, second);           \
  const int team = 1;            \
  const int member = 0;          \
  const bool has_work = true;    \
  const bool is_leader = true
#define FOLD_TEAM(total, OP)
#endif
