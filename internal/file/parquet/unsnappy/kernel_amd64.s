//go:build !purego

#include "textflag.h"
#include "go_asm.h"

// ENTER loads a block. in is at its next tag, and out where its next byte goes. Its three
// slots of the frame get the start of the output, and the addresses below which 64 bytes
// can be written, and a tag and 64 bytes be read.
#define ENTER(block, in, out, start, outEnd, inEnd) \
	MOVQ Block_Dst(block), out;       \
	MOVQ out, start;                  \
	MOVQ Block_Dst+8(block), BX;      \
	LEAQ -64(out)(BX*1), BX;          \
	MOVQ BX, outEnd;                  \
	ADDQ Block_written(block), out;   \
	MOVQ Block_Src(block), in;        \
	MOVQ Block_Src+8(block), BX;      \
	LEAQ -65(in)(BX*1), BX;           \
	MOVQ BX, inEnd;                   \
	ADDQ Block_read(block), in

#define LEAVE(block, in, out) \
	SUBQ Block_Dst(block), out;       \
	MOVQ out, Block_written(block);   \
	SUBQ Block_Src(block), in;        \
	MOVQ in, Block_read(block)

// STEP decodes one element, with R11 at the rules. DX is its offset, or 0 for a literal, CX
// its length, and R12 where its bytes come from. Those and the next tag, AX, are chosen without a branch.
#define STEP(in, out, start, outEnd, inEnd, overlap, long, store) \
	CMPQ    in, inEnd;                \
	JGE     done;                     \
	CMPQ    out, outEnd;              \
	JGE     done;                     \
	MOVBLZX (in), AX;                 \
	MOVWLZX 1(in), DX;                \
	ANDW    0(R11)(AX*8), DX;         \
	ORW     2(R11)(AX*8), DX;         \
	MOVWLZX 6(R11)(AX*8), CX;         \
	MOVQ    out, R12;                 \
	SUBQ    DX, R12;                  \
	CMPQ    R12, start;               \
	JLT     done;                     \
	CMPW    DX, 4(R11)(AX*8);         \
	JCS     overlap;                  \
	LEAQ    1(in), R13;               \
	MOVL    AX, BX;                   \
	SHRL    $2, BX;                   \
	LEAQ    2(in), DX;                \
	ADDQ    DX, BX;                   \
	ANDL    $3, AX;                   \
	LEAQ    (R13)(AX*1), AX;          \
	CMOVQEQ R13, R12;                 \
	CMOVQEQ BX, AX;                   \
	MOVOU   (R12), X0;                \
	CMPL    CX, $16;                  \
	JHI     long;                     \
store:                                \
	MOVOU   X0, (out);                \
	ADDQ    CX, out;                  \
	MOVQ    AX, in

// RARE has the branches of a STEP: for up to 64 bytes, and for a pattern of 8 bytes or
// more, which can be repeated a word at a time.
#define RARE(in, out, overlap, long, store, repeat, next) \
long:                                 \
	CMPL  CX, $64;                    \
	JHI   done;                       \
	MOVOU 16(R12), X1;                \
	MOVOU 32(R12), X2;                \
	MOVOU 48(R12), X3;                \
	MOVOU X1, 16(out);                \
	MOVOU X2, 32(out);                \
	MOVOU X3, 48(out);                \
	JMP   store;                      \
overlap:                              \
	CMPL  DX, $8;                     \
	JCS   done;                       \
	XORL  BX, BX;                     \
repeat:                               \
	MOVQ  (R12)(BX*1), DX;            \
	MOVQ  DX, (out)(BX*1);            \
	ADDL  $8, BX;                     \
	CMPL  BX, CX;                     \
	JCS   repeat;                     \
	ADDQ  CX, out;                    \
	ANDL  $3, AX;                     \
	LEAQ  1(in)(AX*1), in;            \
	JMP   next

// func decodeShort(a *Block)
TEXT ·decodeShort(SB), NOSPLIT, $24-8
	MOVQ a+0(FP), AX
	ENTER(AX, SI, DI, 0(SP), 8(SP), 16(SP))
	LEAQ ·tagRules(SB), R11
	PCALIGN $32

next:
	STEP(SI, DI, 0(SP), 8(SP), 16(SP), overlap, long, store)
	JMP next
	RARE(SI, DI, overlap, long, store, repeat, next)

done:
	MOVQ a+0(FP), AX
	LEAVE(AX, SI, DI)
	RET

// func decodeShortOfBoth(a, b *Block)
TEXT ·decodeShortOfBoth(SB), NOSPLIT, $48-16
	MOVQ a+0(FP), AX
	ENTER(AX, SI, DI, 0(SP), 8(SP), 16(SP))
	MOVQ b+8(FP), AX
	ENTER(AX, R8, R9, 24(SP), 32(SP), 40(SP))
	LEAQ ·tagRules(SB), R11
	PCALIGN $32

first:
	STEP(SI, DI, 0(SP), 8(SP), 16(SP), overlapA, longA, storeA)

second:
	STEP(R8, R9, 24(SP), 32(SP), 40(SP), overlapB, longB, storeB)
	JMP first
	RARE(SI, DI, overlapA, longA, storeA, repeatA, second)
	RARE(R8, R9, overlapB, longB, storeB, repeatB, first)

done:
	MOVQ a+0(FP), AX
	LEAVE(AX, SI, DI)
	MOVQ b+8(FP), AX
	LEAVE(AX, R8, R9)
	RET
