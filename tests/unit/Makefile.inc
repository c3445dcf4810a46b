# Each file tests/unit/NAME.c is a test program. Automake cannot list programs by a pattern, so GNU make builds them,
# and the serial harness, which needs no list, runs them.
AUTOMAKE_OPTIONS = serial-tests
UNIT_TESTS = $(sort $(patsubst $(srcdir)/%.c,%,$(wildcard $(srcdir)/tests/unit/*.c)))
CLEANFILES += $(UNIT_TESTS) tests/unit/*.o tests/unit/*.d

tests/unit/topology: private AM_LDFLAGS = -Wl,--wrap=bind,--wrap=connect

$(UNIT_TESTS): %: %.o librdmabench.a
	$(AM_V_CCLD)$(LINK) $< $(LDADD) $(LIBS)

tests/unit/%.o: tests/unit/%.c
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(COMPILE) -MMD -MP -c -o $@ $<

-include $(wildcard tests/unit/*.d)

if HAVE_CMOCKA
check_SCRIPTS = $(UNIT_TESTS)
TESTS += $(UNIT_TESTS) tests/sim/selftest
else
check-local:
	@echo "The tests need cmocka: install libcmocka-dev or libcmocka-devel, and configure again." >&2; exit 1
endif
