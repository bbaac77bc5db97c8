/* raft.cxl in Promela, for up to five servers, with the same states: each edge is one d_step. The assertion is its invariant. */
#define FOLLOWER 0
#define CANDIDATE 1
#define LEADER 2
#define NOBODY 255

byte role[N], term[N], voted[N] = NOBODY;
byte rv[N * N], gv[N * N];
/* By server, one bit for each vote that it has. */
byte got[N];
hidden byte k;

#define VOTES(i) ((got[i] & 1) + (got[i] >> 1 & 1) + (got[i] >> 2 & 1) + (got[i] >> 3 & 1) + (got[i] >> 4 & 1))

/* What server i does with the messages of server j, and their loss. */
#define PEER(i, j) \
  :: d_step { j < N && rv[j * N + i] > term[i] -> \
       term[i] = rv[j * N + i]; voted[i] = j; gv[i * N + j] = term[i]; rv[j * N + i] = 0; got[i] = 0; role[i] = FOLLOWER } \
  :: d_step { j < N && rv[j * N + i] > 0 && rv[j * N + i] <= term[i] -> \
       if \
       :: rv[j * N + i] == term[i] && (voted[i] == NOBODY || voted[i] == j) -> voted[i] = j; gv[i * N + j] = term[i] \
       :: else \
       fi; \
       rv[j * N + i] = 0 } \
  :: d_step { j < N && gv[j * N + i] > 0 -> \
       got[i] = (role[i] == CANDIDATE && gv[j * N + i] == term[i] -> got[i] | 1 << j : got[i]); gv[j * N + i] = 0 } \
  :: d_step { j < N && rv[j * N + i] > 0 -> rv[j * N + i] = 0 } \
  :: d_step { j < N && gv[j * N + i] > 0 -> gv[j * N + i] = 0 }

active [N] proctype Server() {
  do
  :: d_step { role[_pid] != LEADER && term[_pid] < T ->
       term[_pid]++; voted[_pid] = _pid; got[_pid] = 1 << _pid;
       for (k : 0 .. N - 1) { rv[_pid * N + k] = (k == _pid -> 0 : term[_pid]) }
       role[_pid] = CANDIDATE }
  :: d_step { role[_pid] == CANDIDATE && 2 * VOTES(_pid) > N ->
       for (k : 0 .. N - 1) { assert(role[k] != LEADER || term[k] != term[_pid]) }
       got[_pid] = 0; role[_pid] = LEADER }
  :: d_step { got[_pid] = 0; voted[_pid] = (BUG -> NOBODY : voted[_pid]); role[_pid] = FOLLOWER }
  PEER(_pid, 0)
  PEER(_pid, 1)
  PEER(_pid, 2)
  PEER(_pid, 3)
  PEER(_pid, 4)
  od
}
