byte gap, tile[10];
bool dealt;
hidden byte from;

inline slide(place) { from = place; tile[gap] = tile[from]; tile[from] = 0; gap = from }

active proctype Player() {
  do
  :: d_step { !dealt -> for (from : 0 .. 9) { tile[from] = from }; dealt = true }
  :: d_step { dealt && gap % 5 > 0 -> slide(gap - 1) }
  :: d_step { dealt && gap % 5 < 4 -> slide(gap + 1) }
  :: d_step { dealt -> assert(tile[gap] == 0); slide((gap + 5) % 10) }
  od
}
