#include "convert/read/logs/fabric.h"

#include <expat.h>

struct reader {
	struct hb_evidence *evidence;
	XML_Parser parser;
	struct hb_fabric fabric;
	struct hb_fabric_device slot; /* the innermost <pci> */
	int64_t nr_in_channel;
	int depth;
	int status;
};

bool hb_is_fabric_dump(struct hb_str head)
{
	const char *at = head.text + strspn(head.text, " \t\r\n");

	/* A declaration or a comment may come first. */
	while ((hb_starts_with(at, "<?") || hb_starts_with(at, "<!--")) && strchr(at, '>')) {
		at = strchr(at, '>') + 1;
		at += strspn(at, " \t\r\n");
	}
	return hb_starts_with(at, "<system") || hb_starts_with(at, "<graphs");
}

static const char *text_of(const XML_Char **attributes, const char *name)
{
	for (; *attributes; attributes += 2) {
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	}
	return "";
}

/* Gives 0 for what is missing or out of all reason. */
static int64_t number_of(const XML_Char **attributes, const char *name)
{
	int64_t number;

	if (!hb_parse_integer(hb_str_of(text_of(attributes, name)), &number))
		return 0;
	return number > 0 && number <= INT32_MAX ? number : 0;
}

static int add_graph(struct reader *reader, const XML_Char **attributes, int64_t line)
{
	struct hb_fabric_graph graph = { .nr_channels = number_of(attributes, "nchannels"),
					 .line = line };
	struct hb_names *names = &reader->evidence->names;

	HB_TRY(hb_names_add(names, text_of(attributes, "typeintra"), &graph.inner_path));
	HB_TRY(hb_names_add(names, text_of(attributes, "typeinter"), &graph.outer_path));
	return HB_PUSH(&reader->fabric.graphs, graph);
}

static int read_element(struct reader *reader, const char *name, const XML_Char **attributes)
{
	struct hb_fabric *fabric = &reader->fabric;
	int64_t line = (int64_t)XML_GetCurrentLineNumber(reader->parser);

	if (strcmp(name, "graph") == 0)
		return add_graph(reader, attributes, line);
	if (strcmp(name, "channel") == 0) {
		reader->nr_in_channel = 0;
	} else if (strcmp(name, "gpu") == 0 && fabric->graphs.nr > 0) {
		HB_LAST(&fabric->graphs)->nr_devices = ++reader->nr_in_channel;
	} else if (strcmp(name, "gpu") == 0) {
		reader->slot.number = number_of(attributes, "dev");
		reader->slot.line = line;
		return HB_PUSH(&fabric->devices, reader->slot);
	} else if (strcmp(name, "pci") == 0) {
		reader->slot.bus_id = hb_bus_id_parse(text_of(attributes, "busid"));
		reader->slot.nr_pcie_lanes = number_of(attributes, "link_width");
	} else if (strcmp(name, "net") == 0) {
		fabric->nr_nics += fabric->graphs.nr == 0;
	} else if (strcmp(name, "nvlink") == 0 && fabric->devices.nr > 0) {
		return HB_PUSH(
			&fabric->links,
			(struct hb_fabric_link){ (uint32_t)fabric->devices.nr - 1,
						 hb_bus_id_parse(text_of(attributes, "target")),
						 number_of(attributes, "count"), line });
	}
	return 0;
}

static void XMLCALL start_element(void *context, const XML_Char *name, const XML_Char **attributes)
{
	struct reader *reader = context;

	if (++reader->depth > HB_JSON_MAX_DEPTH)
		XML_StopParser(reader->parser, XML_FALSE);
	else if (reader->status == 0)
		reader->status = read_element(reader, name, attributes);
}

static void XMLCALL end_element(void *context, const XML_Char *name)
{
	struct reader *reader = context;

	(void)name;
	reader->depth--;
}

static int refuse(const struct reader *reader, const char *path, struct hb_error *err)
{
	enum XML_Error code = XML_GetErrorCode(reader->parser);

	return hb_fail(err, EBADMSG, "%s: line %lu: %s; copy or dump it again", path,
		       (unsigned long)XML_GetCurrentLineNumber(reader->parser),
		       code == XML_ERROR_ABORTED
			       ? hb_label_of("the XML nests deeper than the limit of %d",
					     HB_JSON_MAX_DEPTH)
					 .text
			       : XML_ErrorString(code));
}

static int parse(struct reader *reader, struct hb_input *in, struct hb_error *err)
{
	for (int has_more = 1;;) {
		int len = (int)(in->end - in->at);

		if (XML_Parse(reader->parser, in->at, len, !has_more) != XML_STATUS_OK)
			return refuse(reader, in->path, err);
		if (!has_more || reader->status < 0)
			return reader->status;
		reader->evidence->nr_bytes += len;
		in->at = in->end;
		has_more = hb_input_fill(in, err);
		HB_TRY(has_more);
	}
}

int hb_fabric_read(struct hb_evidence *evidence, uint32_t file, struct hb_input *in,
		   struct hb_error *err)
{
	struct reader reader = { .evidence = evidence,
				 .parser = XML_ParserCreate("UTF-8"),
				 .fabric.file = file,
				 .slot.bus_id = HB_UNKNOWN };

	if (!reader.parser)
		return -ENOMEM;
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, start_element, end_element);

	int status = parse(&reader, in, err);
	XML_ParserFree(reader.parser);
	if (status == 0 && reader.fabric.devices.nr == 0 && reader.fabric.graphs.nr == 0)
		status = hb_fail(err, ENODATA, "%s: has no <gpu> and no <graph>; dump it again",
				 in->path);
	if (status == 0)
		status = HB_PUSH(&evidence->fabrics, reader.fabric);
	if (status < 0)
		hb_fabric_free(&reader.fabric);
	evidence->files.items[file].is_understood = status == 0;
	return status;
}
