# A report's text as HTML for a notebook, with every caveat that a terminal would show. Text keeps
# the page's colour, and tints are translucent, so that it suits a light theme and a dark one.

const COLOURS = Dict("error" => "#e5484d", "warning" => "#d98a00", "note" => "#3e8ed0")
const FINDING_LINE = r"^(error|warning|note): ([\w-]+): (.*)$"s
const PRE_STYLE = "margin:0;padding:0;border:0;background:none;color:inherit;" *
                  "white-space:pre-wrap;overflow-wrap:anywhere"

escape_html(text) =
    replace(text, '&' => "&amp;", '<' => "&lt;", '>' => "&gt;", '"' => "&quot;", '\'' => "&#39;")

function write_paragraph(io::IO, text)
    colour, lines = "#888888", escape_html(text)
    found = match(FINDING_LINE, text)
    if !isnothing(found)
        severity, rule, rest = found.captures
        colour = COLOURS[severity]
        lines = """<b style="color:$colour">$severity</b> <b>$rule</b>: $(escape_html(rest))"""
    end
    box = "margin:4px 0;padding:4px 10px;border-left:4px solid $colour;background:$(colour)18"
    print(io, """<div style="$box"><pre style="$PRE_STYLE">$lines</pre></div>""")
end

"A box for each line that is not indented, with the indented ones that follow it."
function write_html(io::IO, text::String)
    print(io, """<div style="text-align:left">""")
    for paragraph in split(strip(text, '\n'), r"\n+(?=\S)")
        write_paragraph(io, paragraph)
    end
    print(io, "</div>")
end
