/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail /* ours sets an error; cmocka's ends a test */
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
