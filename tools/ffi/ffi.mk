# make libtensortrace   the static and shared library, laid out under $(FFI) as they are installed
.PHONY: libtensortrace install-libtensortrace

FFI := $(BUILD)/ffi
FFI_SONAME := libtensortrace.so.1
FFI_FILES := $(addprefix $(FFI)/,lib/libtensortrace.a lib/$(FFI_SONAME) lib/libtensortrace.so \
	lib/pkgconfig/tensortrace.pc include/libtensortrace.h include/tensortrace.h)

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

$(FFI)/lib/pkgconfig/tensortrace.pc: tools/ffi/tensortrace.pc.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

$(FFI)/include/libtensortrace.h: tools/ffi/libtensortrace.h
	install -D -m 644 $< $@

$(FFI)/include/tensortrace.h: headers/tensortrace.h
	install -D -m 644 $< $@

lint: USER_FLAGS += -Itools/ffi

install: install-libtensortrace
install-libtensortrace: libtensortrace
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include $(FFI)/include/*.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/pkgconfig $(FFI)/lib/pkgconfig/tensortrace.pc
	install -m 644 -t $(DESTDIR)$(PREFIX)/lib $(FFI)/lib/libtensortrace.a $(FFI)/lib/$(FFI_SONAME)
	ln -sf $(FFI_SONAME) $(DESTDIR)$(PREFIX)/lib/libtensortrace.so
