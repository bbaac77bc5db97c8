/* gbn.cxl in Promela, with the same states: each edge is one d_step. The assertions are its two invariants. */
#define M (W + 1 - BUG)
#define LISTEN 0
#define DELIVER 1
#define ACK 2

byte dseq[C], dlen, aseq[C], alen;
bool dpay[C];
byte base, held, sent, redsSent;
bool buf[W];
byte node, want, redsSeen;
bool bad;
hidden byte k, n;

inline popData() {
  for (k : 0 .. C - 2) { dseq[k] = dseq[k + 1]; dpay[k] = dpay[k + 1] }
  dseq[C - 1] = 0; dpay[C - 1] = false; dlen--
}

inline popAck() {
  for (k : 0 .. C - 2) { aseq[k] = aseq[k + 1] }
  aseq[C - 1] = 0; alen--
}

active proctype GoBackN() {
  do
  :: d_step { held < W && redsSent != 1 -> buf[held] = false; held++ }
  :: d_step { held < W && redsSent < 2 -> buf[held] = true; held++; redsSent++ }
  :: d_step { sent < held && dlen < C -> dseq[dlen] = (base + sent) % M; dpay[dlen] = buf[sent]; dlen++; sent++ }
  :: d_step { sent > 0 && sent == held -> sent = 0 }
  :: d_step { alen > 0 ->
       n = (aseq[0] + M - base) % M;
       if
       :: n <= held ->
          for (k : 0 .. W - 1) { buf[k] = (k + n < W -> buf[k + n] : false) }
          base = aseq[0]; held = held - n; sent = (sent > n -> sent - n : 0)
       :: else
       fi;
       popAck() }
  :: d_step { node == LISTEN && dlen > 0 && dseq[0] == want ->
       if
       :: dpay[0] -> redsSeen = (redsSeen < 3 -> redsSeen + 1 : 3)
       :: else -> bad = bad || redsSeen == 1
       fi;
       want = (want + 1) % M; popData(); node = DELIVER;
       assert(!bad && redsSeen <= redsSent) }
  :: d_step { node == LISTEN && dlen > 0 && dseq[0] != want -> popData(); node = ACK }
  :: d_step { node == DELIVER -> node = ACK }
  :: d_step { node == ACK && alen < C -> aseq[alen] = want; alen++; node = LISTEN }
  :: d_step { dlen > 0 -> popData() }
  :: d_step { alen > 0 -> popAck() }
  od
}
