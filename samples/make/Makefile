# A .cubin that a plain C program loads: `make && ./host`.
TLC ?= tlc
TLCFLAGS ?=
CFLAGS ?= -O2 -Wall -Wextra
vpath %.tl ..
vpath %.c ..

host: host.c matmul.h matmul.cubin
	$(CC) $(CFLAGS) -I. $< -o $@

# One run makes both files, and a depfile that lists the modules that the source imports.
%.cubin %.h: %.tl
	$(TLC) $(TLCFLAGS) $< -o $*.cubin -MD

clean:
	rm -f host matmul.cubin matmul.h matmul.d

.PHONY: clean
-include matmul.d
