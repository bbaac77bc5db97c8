byte balance[5] = 8, sum;

inline pay(i) { balance[i] > 0 -> balance[i]--; balance[(i + 1) % 5]++; sum = (sum * 7 + balance[i] * (i + 1)) % 101 }

active proctype Tellers() {
  do
  :: d_step { pay(0); assert(balance[0] + balance[1] + balance[2] + balance[3] + balance[4] == 40) }
  :: d_step { pay(1) }
  :: d_step { pay(2) }
  :: d_step { pay(3) }
  :: d_step { pay(4) }
  od
}
