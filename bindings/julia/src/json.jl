# As much of JSON as the command reads and writes: the standard library has none.

function write_json(io::IO, text::String)
    write(io, '"')
    for c in text
        if !isvalid(c)
            write(io, '\ufffd')
        elseif c < ' ' || c == '"' || c == '\\'
            write(io, "\\u", string(UInt32(c); base = 16, pad = 4))
        else
            write(io, c)
        end
    end
    write(io, '"')
end

write_json(io::IO, number::Int) = print(io, number)

function write_json(io::IO, items::Vector)
    write(io, '[')
    for (i, item) in enumerate(items)
        i > 1 && write(io, ',')
        write_json(io, item)
    end
    write(io, ']')
end

const Object = Dict{String,Any}

function write_json(io::IO, object::Object)
    write(io, '{')
    for (i, (key, value)) in enumerate(object)
        i > 1 && write(io, ',')
        write_json(io, key)
        write(io, ':')
        write_json(io, value)
    end
    write(io, '}')
end

const ESCAPES = Dict('b' => '\b', 'f' => '\f', 'n' => '\n', 'r' => '\r', 't' => '\t')
const LITERALS = Dict("true" => true, "false" => false, "null" => nothing)

next_char(io::IOBuffer) = peek(skipchars(in(" \t\r\n,:"), io), Char)
read_code_unit(io::IOBuffer) = parse(UInt16, String(read(io, 4)); base = 16)

function read_escape(io::IOBuffer)
    c = read(io, Char)
    c == 'u' || return get(ESCAPES, c, c)
    unit = read_code_unit(io)
    0xd800 <= unit < 0xdc00 || return Char(unit)
    only(transcode(String, [unit, read_code_unit(skip(io, 2))]))
end

function read_string(io::IOBuffer)
    text = IOBuffer()
    while (c = read(io, Char)) != '"'
        write(text, c == '\\' ? read_escape(io) : c)
    end
    String(take!(text))
end

function read_word(io::IOBuffer)
    start = position(io)
    length = position(skipchars(!in(" \t\r\n,]}"), io)) - start
    word = String(read(seek(io, start), length))
    haskey(LITERALS, word) ? LITERALS[word] : @something(tryparse(Int, word), parse(Float64, word))
end

"Reads one value. It is for the command's output, and does not check the punctuation."
function read_json(io::IOBuffer)
    next_char(io) in "\"[{" || return read_word(io)
    opening = read(io, Char)
    opening == '"' && return read_string(io)
    items = Any[]
    while !(next_char(io) in "]}")
        push!(items, read_json(io))
    end
    skip(io, 1)
    opening == '[' ? items : Object(items[i] => items[i+1] for i in 1:2:length(items))
end
