# How Julia lays a type out, in the terms of `culens params --layout`.

const MAX_DEPTH = 200
const MAX_FIELDS = 200_000
const MAX_NAME_PARTS = 1000
const MAX_JSON_BYTES = 64 << 20
const POINTER_SIZE = sizeof(Ptr{Cvoid})

struct Field{S}
    name::String
    offset::Union{Int,Nothing} # The command places a parameter.
    shape::S
end

Base.@kwdef mutable struct Shape
    name::String = ""
    kind::String
    size::Int
    align::Int
    fields::Vector{Field{Shape}} = [] # Of an array, its element.
    count::Int = 0
    nodes::Int = sum(field -> field.shape.nodes + 1, fields; init = 0)
    is_bits::Bool = all(field -> field.shape.is_bits, fields)
end

function name_parts(T)
    T isa Union && return Any[T.a, T.b]
    T isa UnionAll && return Any[T.body]
    T isa DataType || return Any[]
    is_ntuple = T <: Tuple && length(T.parameters) > 3 && allequal(collect(Any, T.parameters))
    is_ntuple ? Any[T.parameters[1]] : collect(Any, T.parameters)
end

"A name can be exponentially longer than its type, so its parts are counted before it is printed."
function type_name(T)
    pending, count = Any[T], 0
    while !isempty(pending) && (count += 1) <= MAX_NAME_PARTS
        append!(pending, name_parts(pop!(pending)))
    end
    isempty(pending) && return Base.invokelatest(string, T)::String
    T isa DataType ? "$(nameof(T)){...}" : "..."
end

brief(text::AbstractString) = length(text) > 120 ? first(text, 120) * "..." : text
refuse(T, reason::String) = throw(ArgumentError("$(brief(type_name(T))) $reason"))

function primitive_kind(T)
    T <: Enum && return primitive_kind(Base.Enums.basetype(T))
    T === Bool && return "bool"
    T <: Signed && return "signed"
    T <: Unsigned && return "unsigned"
    T <: AbstractFloat && return "real"
    T <: Union{Ptr,Core.LLVMPtr} || nameof(T) === :CuPtr ? "pointer" : "opaque"
end

"A value that Julia keeps on the heap. Kernels may take a Symbol, to compare it."
reference(T) = Shape(; name = type_name(T), kind = "pointer", size = POINTER_SIZE,
                     align = POINTER_SIZE, is_bits = T === Symbol)

const KnownShapes = IdDict{Any,Shape}

"An isbits Union inside a struct: its members overlap, and a last byte says which it holds."
function union_shape(T, size::Int, known::KnownShapes, depth::Int)
    members = [shape_of(member, known, depth + 1) for member in Base.uniontypes(T)]
    fields = [Field{Shape}(member.name, 0, member) for member in members]
    push!(fields, Field{Shape}("(selector)", size - 1, shape_of(UInt8, known, depth + 1)))
    align = maximum(member -> member.align, members)
    Shape(; name = type_name(T), kind = "union", size, align, fields, is_bits = false)
end

function field_of(T, i::Int, known::KnownShapes, depth::Int)
    F, stored = fieldtype(T, i), Base.DataTypeFieldDesc(T)[i]
    shape = stored.isptr ? reference(F) :
            F isa Union ? union_shape(F, Int(stored.size), known, depth + 1) :
            shape_of(F, known, depth + 1)
    Field{Shape}(T <: Tuple ? "[$i]" : string(fieldname(T, i)), Int(stored.offset), shape)
end

"A primitive type of an odd size leaves gaps between the elements, which an array cannot have."
function is_array(T)
    T <: Tuple && fieldcount(T) > 1 || return false
    E = fieldtype(T, 1)
    T === NTuple{fieldcount(T),E} && (!isprimitivetype(E) || fieldoffset(T, 2) == Core.sizeof(E))
end

function new_shape(T, known::KnownShapes, depth::Int)
    size, align = Core.sizeof(T), Base.datatype_alignment(T)
    isprimitivetype(T) && return Shape(; kind = primitive_kind(T), size, align)
    size == 0 && return Shape(; kind = "struct", size, align = 1)
    if is_array(T)
        element = field_of(T, 1, known, depth)
        return Shape(; kind = "array", size, align, fields = [element], count = fieldcount(T))
    end
    fields = Field{Shape}[field_of(T, i, known, depth) for i in 1:fieldcount(T)]
    Shape(; kind = "struct", size, align, fields)
end

function shape_of(T, known::KnownShapes, depth::Int = 0)
    haskey(known, T) && return known[T]
    depth > MAX_DEPTH && refuse(T, "lies past the limit of $MAX_DEPTH levels of nesting")
    shape = new_shape(T, known, depth)
    shape.nodes > MAX_FIELDS && refuse(T, "unfolds to more than the limit of $MAX_FIELDS fields")
    shape.name = type_name(T)
    known[T] = shape
end

is_type_of_type(T) = T isa DataType && T.name === Type.body.name

"As a kernel would get it: a mutable value, such as an array on the host, by reference."
function parameter_shape(T, known::KnownShapes)
    is_type_of_type(T) && return Shape(; name = type_name(T), kind = "struct", size = 0, align = 1)
    T isa DataType && isconcretetype(T) || refuse(T, "is not a concrete type, so it has no layout")
    ismutabletype(T) ? reference(T) : shape_of(T, known)
end

function described(shape::Shape)
    object = Object("type" => shape.name, "kind" => shape.kind, "size" => shape.size,
                    "align" => shape.align)
    if shape.kind == "array"
        object["count"], object["element"] = shape.count, only(shape.fields)
    elseif !isempty(shape.fields)
        object["fields"] = shape.fields
    end
    object
end

"A shape is shared, but written each time it is used, so the text has to be bounded."
function write_json(io::IO, field::Field{Shape})
    position(io) > MAX_JSON_BYTES &&
        throw(ArgumentError("the layout takes more than the limit of $(MAX_JSON_BYTES >> 20) MiB"))
    object = described(field.shape)
    object["name"] = field.name
    isnothing(field.offset) || (object["offset"] = field.offset)
    write_json(io, object)
end

const MAX_CULPRITS = 10

"Adds a sentence for each of the first few fields that keep `shape` from being isbits."
function note_culprits!(notes::Vector{String}, path::String, shape::Shape)
    (shape.is_bits || length(notes) >= MAX_CULPRITS) && return notes
    if shape.name == "Core.Box"
        push!(notes, "$path is a Core.Box, which a kernel cannot take: the closure captures a " *
                     "variable that is assigned again. Capture a copy, with `let`.")
    elseif shape.kind in ("pointer", "union")
        push!(notes, "$path is not isbits, so a kernel cannot take it: $(brief(shape.name)).")
    else
        for field in shape.fields
            joint = isempty(path) || startswith(field.name, '[') ? "" : "."
            note_culprits!(notes, path * joint * field.name, field.shape)
        end
    end
    notes
end
