//go:build !purego

#include "textflag.h"

// AX holds the next bits, of which the low six bits of CX count those that SI has passed.
// After REFILL all 64 are right, which is enough for a match and the next entry, BX.
#define REFILL \
	SHLXQ CX, (SI), DX \
	ORQ   DX, AX       \
	MOVL  CX, DX       \
	NOTL  DX           \
	SHRL  $3, DX       \
	ANDL  $7, DX       \
	ADDQ  DX, SI       \
	ORL   $56, CX

#define LOOK_UP \
	MOVL AX, BX        \
	ANDL $2047, BX     \
	MOVL (R10)(BX*4), BX

#define LITERALS \
	SHRXQ   BX, AX, AX        \
	SUBL    BX, CX            \
	MOVBLZX BH, DX            \
	SHRL    $16, BX           \
	MOVW    BX, (DI)          \
	LEAQ    -128(DI)(DX*1), DI \
	LOOK_UP

// FURTHER replaces the entry BX with the one in a further table.
#define FURTHER(table, bits) \
	MOVBLZX BH, DX        \
	ANDL    $15, DX       \
	RORXQ   $bits, AX, R15 \
	BZHIQ   DX, R15, R15  \
	SHRL    $16, BX       \
	ADDL    R15, BX       \
	MOVL    (table)(BX*4), BX

// NUMBER takes the length or the distance of the entry BX from the bits.
#define NUMBER(into) \
	BZHIQ   BX, AX, into   \
	SHRXQ   BX, AX, AX     \
	SUBL    BX, CX         \
	MOVBLZX BH, DX         \
	SHRXQ   DX, into, into \
	SHRL    $16, BX        \
	ADDQ    BX, into

// func inflateBMI2(symbols, distances *entry, in []byte, at int, out []byte, first, written int) (newAt, newWritten int)
TEXT ·inflateBMI2(SB), NOSPLIT, $16-104
	MOVQ symbols+0(FP), R10
	MOVQ distances+8(FP), R11
	MOVQ in_base+16(FP), SI
	MOVQ in_len+24(FP), R8
	ADDQ SI, R8
	MOVQ out_base+48(FP), DI
	MOVQ out_len+56(FP), R9
	ADDQ DI, R9
	MOVQ first+72(FP), DX
	ADDQ DI, DX
	MOVQ DX, window-8(SP)
	ADDQ written+80(FP), DI

	MOVQ  at+40(FP), BX
	MOVQ  BX, DX
	SHRQ  $3, DX
	ADDQ  DX, SI
	ANDL  $7, BX
	XORL  AX, AX
	XORL  CX, CX
	REFILL
	SHRXQ BX, AX, AX
	SUBL  BX, CX
	LOOK_UP

	PCALIGN $32
next:
	CMPQ SI, R8
	JAE  done
	CMPQ DI, R9
	JAE  done
	REFILL
	TESTL $0x8000, BX
	JZ    other
	LITERALS
	TESTL $0x8000, BX
	JZ    refilled
	LITERALS
	TESTL $0x8000, BX
	JZ    refilled

literals:
	LITERALS
	JMP next

refilled:
	REFILL

other:
	TESTL $0x7000, BX
	JNZ   rare

match:
	MOVL  CX, R14
	NUMBER(R12)
	MOVBLZX AX, BX
	MOVL  (R11)(BX*4), BX
	TESTL $0x7000, BX
	JNZ   rareDistance

distance:
	NUMBER(R13)
	LOOK_UP
	MOVQ DI, DX
	SUBQ R13, DX
	CMPQ DX, window-8(SP)
	JLT  fault
	CMPQ R13, $16
	JB   near
	MOVOU (DX), X0
	MOVOU X0, (DI)
	MOVOU 16(DX), X0
	MOVOU X0, 16(DI)
	CMPQ R12, $32
	JA   long
	ADDQ R12, DI
	JMP  next

long:
	ADDQ DI, R12

longMore:
	MOVOU 32(DX), X0
	MOVOU X0, 32(DI)
	MOVOU 48(DX), X0
	MOVOU X0, 48(DI)
	MOVOU 64(DX), X0
	MOVOU X0, 64(DI)
	ADDQ  $48, DX
	ADDQ  $48, DI
	LEAQ  32(DI), R13
	CMPQ  R13, R12
	JB    longMore
	MOVQ  R12, DI
	JMP   next

// Each move from a fixed start is right for as many bytes as lie between, and so doubles them.
near:
	ADDQ DI, R12

nearMore:
	MOVOU (DX), X0
	MOVOU X0, (DI)
	ADDQ  R13, DI
	CMPQ  DI, R12
	JAE   nearDone
	ADDQ  R13, R13
	CMPQ  R13, $16
	JB    nearMore

nearRest:
	MOVOU (DX), X0
	MOVOU X0, (DI)
	ADDQ  $16, DX
	ADDQ  $16, DI
	CMPQ  DI, R12
	JB    nearRest

nearDone:
	MOVQ R12, DI
	JMP  next

rare:
	TESTL $0x4000, BX
	JZ    done
	FURTHER(R10, 11)
	TESTL $0x8000, BX
	JNZ   literals
	TESTL $0x7000, BX
	JZ    match
	JMP   done

rareDistance:
	TESTL $0x4000, BX
	JZ    fault
	FURTHER(R11, 8)
	TESTL $0x7000, BX
	JZ    distance

fault:
	MOVL R14, CX

done:
	SUBQ in_base+16(FP), SI
	SHLQ $3, SI
	ANDL $63, CX
	SUBQ CX, SI
	MOVQ SI, newAt+88(FP)
	SUBQ out_base+48(FP), DI
	MOVQ DI, newWritten+96(FP)
	RET
