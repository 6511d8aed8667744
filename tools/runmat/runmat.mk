# make test-runmat     the bridge on the real RunMat VM, whose first build takes many minutes
.PHONY: test-runmat

test-runmat: test-build
	$(PYTEST) tests/runtimes/real_runmat.py
