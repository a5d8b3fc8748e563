//go:build !purego

#include "textflag.h"

#define REPEATED(name, eight) \
	DATA  name<>+0(SB)/8, $eight \
	DATA  name<>+8(SB)/8, $eight \
	GLOBL name<>(SB), RODATA|NOPTR, $16

REPEATED(quotes, 0x2222222222222222)
REPEATED(backslashes, 0x5C5C5C5C5C5C5C5C)
REPEATED(lastControls, 0x1F1F1F1F1F1F1F1F)

// func skipPlain(data []byte, i int) int
TEXT ·skipPlain(SB), NOSPLIT, $0-40
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), DX
	MOVQ  i+24(FP), AX
	SUBQ  $16, DX
	MOVOU quotes<>(SB), X3
	MOVOU backslashes<>(SB), X4
	MOVOU lastControls<>(SB), X5

next:
	CMPQ     AX, DX
	JGT      done
	MOVOU    (SI)(AX*1), X0
	MOVO     X0, X1
	MOVO     X0, X2
	PMAXUB   X5, X2
	PCMPEQB  X3, X0
	PCMPEQB  X4, X1
	PCMPEQB  X5, X2
	POR      X1, X0
	POR      X2, X0
	PMOVMSKB X0, CX
	ADDQ     $16, AX
	BSFL     CX, CX
	JZ       next
	LEAQ     -16(AX)(CX*1), AX

done:
	MOVQ AX, ret+32(FP)
	RET
