type teller: 0 .. 4;
var balance: array [teller] of 0 .. 40; sum: 0 .. 100;

startstate begin sum := 0; for i: teller do balance[i] := 8; end; end;
ruleset i: teller do
  rule balance[i] > 0 ==> begin
    balance[i] := balance[i] - 1;
    balance[(i + 1) % 5] := balance[(i + 1) % 5] + 1;
    sum := (sum * 7 + balance[i] * (i + 1)) % 101;
  end;
end;
invariant "kept" balance[0] + balance[1] + balance[2] + balance[3] + balance[4] = 40;
