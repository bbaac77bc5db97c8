const P: 211;
var x, y, z: 0 .. P - 1;

startstate begin x := 1; y := 2; z := 3; end;
rule begin x := (x * y + 1) % P; end;
rule begin y := (y * z + x) % P; end;
rule begin z := (z * z + y + 3) % P; end;
rule x != z ==> begin x := (x + z) % P; end;
invariant "small" x + y + z < 3 * P;
