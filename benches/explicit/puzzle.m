type place: 0 .. 9;
var gap: place; tile: array [place] of place; dealt: boolean;

procedure slide(from: place); begin tile[gap] := tile[from]; tile[from] := 0; gap := from; end;

startstate begin gap := 0; dealt := false; for i: place do tile[i] := 0; end; end;
rule !dealt ==> begin for i: place do tile[i] := i; end; dealt := true; end;
rule dealt & gap % 5 > 0 ==> begin slide(gap - 1); end;
rule dealt & gap % 5 < 4 ==> begin slide(gap + 1); end;
rule dealt ==> begin slide((gap + 5) % 10); end;
invariant "empty" tile[gap] = 0;
