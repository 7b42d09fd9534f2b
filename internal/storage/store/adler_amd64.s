#include "textflag.h"

// How often each byte of a vector enters b: 32 times down to once.
DATA weights<>+0(SB)/8, $0x191a1b1c1d1e1f20
DATA weights<>+8(SB)/8, $0x1112131415161718
DATA weights<>+16(SB)/8, $0x090a0b0c0d0e0f10
DATA weights<>+24(SB)/8, $0x0102030405060708
GLOBL weights<>(SB), RODATA|NOPTR, $32

// TOTAL adds up the eight lanes of y, whose low half is x, into out.
#define TOTAL(y, x, out) \
	VEXTRACTI128 $1, y, X6; \
	VPADDD       X6, x, x;  \
	VPHADDD      x, x, x;   \
	VPHADDD      x, x, x;   \
	VMOVD        x, out

// func adlerAddVectors(a, b uint32, p []byte) (newA, newB uint32)
TEXT ·adlerAddVectors(SB), NOSPLIT, $0-40
	MOVL     a+0(FP), AX
	MOVL     b+4(FP), BX
	MOVQ     p_base+8(FP), SI
	MOVQ     p_len+16(FP), CX
	VMOVD    AX, X0            // a
	VMOVD    BX, X1            // b, except for the part that Y2 collects
	VPXOR    Y2, Y2, Y2        // the sum of a before each vector
	VPXOR    Y3, Y3, Y3        // zero
	VMOVDQU  weights<>(SB), Y4
	VPCMPEQW Y5, Y5, Y5
	VPSRLW   $15, Y5, Y5       // 16-bit ones

loop:
	VMOVDQU    (SI), Y6
	VPADDD     Y0, Y2, Y2
	VPSADBW    Y3, Y6, Y7
	VPADDD     Y7, Y0, Y0
	VPMADDUBSW Y4, Y6, Y6
	VPMADDWD   Y5, Y6, Y6
	VPADDD     Y6, Y1, Y1
	ADDQ       $32, SI
	SUBQ       $32, CX
	JNZ        loop

	VPSLLD $5, Y2, Y2
	VPADDD Y2, Y1, Y1
	TOTAL(Y0, X0, AX)
	TOTAL(Y1, X1, BX)
	VZEROUPPER
	MOVL   AX, newA+32(FP)
	MOVL   BX, newB+36(FP)
	RET
