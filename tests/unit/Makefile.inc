UNIT_TESTS = \
	tests/unit/address \
	tests/unit/agree \
	tests/unit/buffer \
	tests/unit/cgroup \
	tests/unit/counters \
	tests/unit/distance \
	tests/unit/frame \
	tests/unit/gpu \
	tests/unit/hello \
	tests/unit/histogram \
	tests/unit/layout \
	tests/unit/likely_limit \
	tests/unit/mesh_causes \
	tests/unit/mesh_groups \
	tests/unit/mesh_rows \
	tests/unit/mesh_schedule \
	tests/unit/mesh_setup \
	tests/unit/mesh_simulation \
	tests/unit/messages \
	tests/unit/pacer \
	tests/unit/pattern \
	tests/unit/peak \
	tests/unit/rates \
	tests/unit/rnr_timer \
	tests/unit/rules \
	tests/unit/settings \
	tests/unit/spread \
	tests/unit/sweep \
	tests/unit/text \
	tests/unit/topology \
	tests/unit/units \
	tests/unit/wire

tests_unit_topology_LDFLAGS = -Wl,--wrap=bind,--wrap=connect

if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS) tests/sim/selftest
else
check-local:
	@echo "The tests need cmocka: install libcmocka-dev or libcmocka-devel, and configure again." >&2; exit 1
endif
