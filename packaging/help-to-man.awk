# Turns "hbtrace --help", followed by each command's, into man(7). The texts are laid out so:
#   usage: ...                 starts a text
#   Heading:                   starts a section; lines under "Example..." are kept as they are
#   __TERM  description        an entry; an option's description may follow after one space
#   ________more               goes on with the entry, or with two columns is a table's row

function escape(text) {
	gsub(/\\/, "&e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return (text ~ /^\./ ? "\\&" : "") text
}

function trim(text) {
	sub(/^ +/, "", text)
	sub(/ +$/, "", text)
	return text
}

function end_block() {
	if (block == "table")
		print ".RE"
	if (block == "example")
		print ".EE"
	block = ""
}

# Prints the first term_length characters of the line as a term, and the rest under it.
function entry(line, term_length) {
	print ".TP"
	print "\\fB" escape(trim(substr(line, 1, term_length))) "\\fR"
	line = trim(substr(line, term_length + 1))
	if (line != "")
		print escape(line)
}

BEGIN {
	print ".TH HBTRACE 1 \"\" \"" version "\" \"User Commands\""
	print ".nh\n.ad l\n.SH NAME\nhbtrace \\- tell why an AI accelerator sits idle"
}

/^usage: / {
	end_block()
	is_overview = $3 == "COMMAND"
	print (is_overview ? ".SH SYNOPSIS" : ".SH HBTRACE " toupper($3))
	print "\\fB" escape(substr($0, 8)) "\\fR"
	if (is_overview)
		print ".SH DESCRIPTION"
	block = "usage"
	next
}

/^$/ {
	end_block()
	next
}

/^Example.*:$/ {
	end_block()
	print (is_overview ? ".SH EXAMPLE" : ".PP")
	if (!is_overview || $0 != "Example:")
		print escape($0)
	print ".IP\n.EX"
	block = "example"
	next
}

is_overview && /^[A-Z][a-z ]*:$/ {
	print ".SH " toupper(substr($0, 1, length($0) - 1))
	next
}

block == "example" || (block == "usage" && /^ /) {
	print escape(trim($0))
	next
}

match($0, /^  (-[a-zA-Z], |    )--[a-zA-Z_-]+( [A-Z][A-Z=|]*| [a-z]+(\|[a-z]+)+)?( |$)/) ||
match($0, /^  [^ ]+  /) {
	term_length = RLENGTH
	end_block()
	entry($0, term_length)
	block = "entry"
	next
}

/^ +[^ ].*[^ ]  +[^ ]/ {
	if (block != "table")
		print ".RS"
	block = "table"
	line = trim($0)
	entry(line, index(line, "  "))
	next
}

{
	if (!/^ / && block != "paragraph") {
		end_block()
		if (nr_paragraphs++)
			print ".PP"
		block = "paragraph"
	}
	print escape(trim($0))
}

END {
	end_block()
	print ".SH SEE ALSO"
	print ".BR trace\\-cmd (1),\n.BR taskset (1)"
	print ".PP\nThe manual is in \\fIshare/doc/hbtrace\\fR, under the same prefix as the program."
}
