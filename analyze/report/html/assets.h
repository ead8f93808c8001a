/* page.css and page.js, which cmake/embed.cmake compiles in. */
#pragma once

struct hb_asset {
	const char *text;
	const char *sha256; /* in base64, as a Content-Security-Policy wants it */
};

extern const struct hb_asset hb_page_css;
extern const struct hb_asset hb_page_js;
