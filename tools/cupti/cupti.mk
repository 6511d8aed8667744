.PHONY: cupti-bridge

CUDA_HOME ?= /usr/local/cuda
CUPTI_INCLUDES ?= $(CUDA_HOME)/include $(CUDA_HOME)/extras/CUPTI/include
CUPTI_LIBRARY ?= $(firstword $(wildcard $(foreach folder,lib64 lib extras/CUPTI/lib64, \
	$(CUDA_HOME)/$(folder)/libcupti.so)))

cupti-bridge: $(BUILD)/libtensortrace-cupti.so

$(BUILD)/libtensortrace-cupti.so: tools/cupti/bridge.c headers/tensortrace.h
	@test -n "$(CUPTI_LIBRARY)" || \
		{ echo "No libcupti.so under $(CUDA_HOME); set CUDA_HOME to a CUDA toolkit" >&2; exit 1; }
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -Iheaders $(CUPTI_INCLUDES:%=-isystem %) -shared -fPIC \
		-pthread -Wl,-z,nodelete,-rpath,$(dir $(CUPTI_LIBRARY)) -o $@ $< $(CUPTI_LIBRARY)
