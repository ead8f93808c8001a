/* cmocka, with the headers it needs before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Starts a test function. */
#define TEST(name) static void name(void **state __attribute__((unused)))
