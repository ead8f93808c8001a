#include "cli/language.h"
#include "cli/cli.h"

#include <stdlib.h>

static const char *locale_of(const char *category)
{
	const char *const names[] = { "LC_ALL", category, "LANG" };

	for (size_t i = 0; i < HB_COUNT(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value)
			return value;
	}
	return "C";
}

/* Taiwan, Hong Kong and Macao use other characters and other terms, so they are not assumed. */
static bool is_simplified_chinese(const char *locale)
{
	static const char *const patterns[] = { "zh",	     "zh[.@]*",	    "zh[_-]CN*",
						"zh[_-]SG*", "zh[_-]Hans*", NULL };

	return hb_matches_any(patterns, locale);
}

/* Of the Chinese locales, those that name no encoding have a legacy one. */
static bool may_show_utf8(const char *locale)
{
	if (strchr(locale, '.'))
		return strcasestr(locale, ".utf-8") || strcasestr(locale, ".utf8");
	return !hb_starts_with(locale, "zh");
}

struct cli_language cli_locale_language(void)
{
	const char *messages = locale_of("LC_MESSAGES");
	bool is_chinese = is_simplified_chinese(messages);
	/* A static binary has no iconv() to make GBK with, and English beats garbage. */
	bool is_legible = may_show_utf8(messages) && may_show_utf8(locale_of("LC_CTYPE"));

	return (struct cli_language){ .text = is_chinese && is_legible ? HB_CHINESE : HB_ENGLISH,
				      .page = is_chinese ? HB_CHINESE : HB_ENGLISH };
}

int cli_take_language(const char *command, const char *name, struct cli_language *language)
{
	bool is_chinese = is_simplified_chinese(name);

	if (!is_chinese && strcmp(name, "en") != 0)
		return cli_usage_error(command, "--lang takes en or zh, not '%s'", name);
	language->text = is_chinese ? HB_CHINESE : HB_ENGLISH;
	language->page = language->text;
	return CLI_OK;
}
