// counter.vcd comes from `iverilog counter.v && vvp a.out`.
`timescale 1ns / 1ps

module counter(input clk, input up, output [1:0] lamp);
  reg signed [2:0] count = 0;
  reg Counter = 0;
  assign lamp = Counter ? 2'b10 : 2'b01;
  always @(posedge clk)
    if (up ? count < 2 : count > -2) begin
      count <= up ? count + 1 : count - 1;
      Counter <= !Counter;
    end
endmodule

module bench;
  reg clk = 0, up = 1;
  wire [1:0] lamp;
  counter dut(clk, up, lamp);
  always #5 clk = !clk;
  initial begin
    $dumpfile("counter.vcd");
    $dumpvars;
    #50 up = 0;
    #70 up = 1;
    #22 $finish;
  end
endmodule
