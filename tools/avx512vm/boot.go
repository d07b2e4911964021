//go:build linux && amd64

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// There is no BIOS or boot loader. Bochs starts with the kernel and its files
// already in memory, and a few instructions of ROM enter the kernel by the PVH
// protocol (Xen's docs/misc/pvh.pandoc and arch-x86/hvm/start_info.h).
const (
	memorySize = 1 << 30
	imageBase  = 1 << 20 // where the memory image is loaded
	romSize    = 1 << 16 // the ROM ends at 4 GiB
)

var le = binary.LittleEndian

// bootInfo opens the memory image: a PVH start_info and what it points to.
type bootInfo struct {
	Magic, Version, Flags, Modules                uint32
	ModulesAt, CommandLineAt, ACPIAt, MemoryMapAt uint64
	MemoryRanges, _                               uint32

	Initramfs struct{ At, Size, _, _ uint64 }
	MemoryMap [2]struct{ At, Size, Kind uint64 }
}

// Offsets in the memory image.
const (
	initramfsOffset   = 56
	memoryMapOffset   = initramfsOffset + 32
	commandLineOffset = memoryMapOffset + 2*24
)

// memoryImage returns what memory holds from imageBase up, and the kernel's entry point.
func memoryImage(kernel, commandLine string, initramfs []byte) (image []byte, entry uint32, err error) {
	file, err := elf.Open(kernel)
	if err != nil {
		return nil, 0, fmt.Errorf("reading the kernel that scripts/install-avx512vm provides: %w", err)
	}
	defer file.Close()
	if entry, err = pvhEntry(file); err != nil {
		return nil, 0, fmt.Errorf("%s: %w", kernel, err)
	}
	for _, segment := range file.Progs {
		if segment.Type != elf.PT_LOAD {
			continue
		}
		start := segment.Paddr - imageBase
		image = append(image, make([]byte, max(0, int(start+segment.Memsz)-len(image)))...)
		if _, err := io.ReadFull(segment.Open(), image[start:][:segment.Filesz]); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", kernel, err)
		}
	}
	image = pad(image, 2<<20) // The kernel claims memory in large pages.

	const usable = 1
	info := bootInfo{
		Magic: 0x336ec578, Version: 1, Modules: 1, MemoryRanges: 2,
		ModulesAt:     imageBase + initramfsOffset,
		MemoryMapAt:   imageBase + memoryMapOffset,
		CommandLineAt: imageBase + commandLineOffset,
		MemoryMap:     [2]struct{ At, Size, Kind uint64 }{{0, 640 << 10, usable}, {imageBase, memorySize - imageBase, usable}},
	}
	info.Initramfs.At, info.Initramfs.Size = uint64(imageBase+len(image)), uint64(len(initramfs))
	if _, err := binary.Encode(image, le, info); err != nil {
		return nil, 0, err
	}
	copy(image[commandLineOffset:], commandLine)
	return append(image, initramfs...), entry, nil
}

// pvhEntry reads the 32-bit entry point from the kernel's ELF notes.
func pvhEntry(kernel *elf.File) (uint32, error) {
	const noteKindAndOwner = "\x12\x00\x00\x00Xen\x00"
	if section := kernel.Section(".notes"); section != nil {
		notes, err := section.Data()
		if err != nil {
			return 0, err
		}
		if _, value, _ := bytes.Cut(notes, []byte(noteKindAndOwner)); len(value) >= 4 {
			return le.Uint32(value), nil
		}
	}
	return 0, errors.New("not a Linux kernel with a PVH entry point")
}

// rom returns firmware that switches to 32-bit mode and jumps to entry.
//
// On the way it reads every page in order. Bochs copies the image into one run
// of host memory, but hands that memory out in the order the guest first touches
// it, so any other order would shuffle the image.
func rom(entry uint32) []byte {
	const base, gdt, gdtPointer, realMode, protectedMode, reset = 1<<32 - romSize, 0, 0x20, 0x40, 0x80, 0xfff0
	op := func(operand uint32, opcode ...byte) []byte { return le.AppendUint32(opcode, operand) }

	r := make([]byte, romSize)
	le.PutUint64(r[gdt+8:], 0x00cf9b000000ffff)  // all memory as code
	le.PutUint64(r[gdt+16:], 0x00cf93000000ffff) // all memory as data
	copy(r[gdtPointer:], op(base+gdt, 3*8-1, 0))
	copy(r[reset:], []byte{0xe9, realMode + romSize - (reset + 3), 0}) // jmp realMode
	copy(r[realMode:], slices.Concat(
		[]byte{0x2e, 0x66, 0x0f, 0x01, 0x16, gdtPointer, 0}, // lgdt cs:[gdtPointer]
		op(1, 0x66, 0xb8),                                // mov eax, 1
		[]byte{0x0f, 0x22, 0xc0},                         // mov cr0, eax
		append(op(base+protectedMode, 0x66, 0xea), 8, 0), // jmp 8:protectedMode
	))
	copy(r[protectedMode:], slices.Concat(
		op(16, 0xb8), // mov eax, 16
		[]byte{0x8e, 0xd8, 0x8e, 0xc0, 0x8e, 0xd0}, // mov ds, ax; mov es, ax; mov ss, ax
		op(imageBase, 0xb8),                        // mov eax, imageBase
		[]byte{0x8b, 0x18},                         // touch: mov ebx, [eax]
		op(4096, 0x05),                             // add eax, 4096
		op(memorySize/2, 0x3d),                     // cmp eax, memorySize/2 (past any image)
		[]byte{0x72, 256 - 14},                     // jb touch
		op(imageBase, 0xbb),                        // mov ebx, imageBase (the bootInfo)
		op(entry, 0xb8),                            // mov eax, entry
		[]byte{0xff, 0xe0},                         // jmp eax
	))
	return r
}
