# make libtensortrace   the static and shared library, laid out under $(FFI) as they are installed
.PHONY: libtensortrace

FFI := $(BUILD)/ffi
FFI_SONAME := libtensortrace.so.1
FFI_FILES := $(addprefix $(FFI)/,lib/libtensortrace.a lib/$(FFI_SONAME) lib/libtensortrace.so \
	lib/pkgconfig/tensortrace.pc lib/pkgconfig/tensortrace-header.pc \
	lib/cmake/tensortrace/tensortrace-config.cmake \
	lib/cmake/tensortrace/tensortrace-config-version.cmake \
	include/libtensortrace.h include/tensortrace.h)
FFI_FILL = @mkdir -p $(@D) && sed 's/@VERSION@/$(VERSION)/; s/@SONAME@/$(FFI_SONAME)/' $< > $@

libtensortrace: $(FFI_FILES)

$(FFI)/libtensortrace.o: tools/ffi/libtensortrace.c tools/ffi/libtensortrace.h headers/tensortrace.h
	@mkdir -p $(@D)/lib
	$(CC) -std=gnu11 $(WARNINGS) -Iheaders -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(FFI)/lib/libtensortrace.a: $(FFI)/libtensortrace.o
	$(AR) rcs $@ $<

$(FFI)/lib/$(FFI_SONAME): $(FFI)/libtensortrace.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(FFI_SONAME) -o $@ $<

$(FFI)/lib/libtensortrace.so: $(FFI)/lib/$(FFI_SONAME)
	ln -sf $(FFI_SONAME) $@

$(FFI)/lib/pkgconfig/%: tools/ffi/%.in Makefile
	$(FFI_FILL)

$(FFI)/lib/cmake/tensortrace/%: tools/ffi/%.in Makefile
	$(FFI_FILL)

$(FFI)/include/libtensortrace.h: tools/ffi/libtensortrace.h
	install -D -m 644 $< $@

$(FFI)/include/tensortrace.h: headers/tensortrace.h
	install -D -m 644 $< $@

lint: USER_FLAGS += -Itools/ffi
