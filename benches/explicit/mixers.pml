#define P 211
byte x = 1, y = 2, z = 3;

active proctype Mixer() {
  do
  :: d_step { assert(x + y + z < 3 * P); x = (x * y + 1) % P }
  :: d_step { y = (y * z + x) % P }
  :: d_step { z = (z * z + y + 3) % P }
  :: d_step { x != z -> x = (x + z) % P }
  od
}
