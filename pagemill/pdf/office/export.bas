' Runs inside LibreOffice: writes `document` as document.pdf, and one word or an error to `outcome`.
' `soffice --convert-to` could neither lay out a sheet nor say why a file does not open.
Option Explicit

' Lengths are in hundredths of a millimetre.
Const MARGIN = 1500
Const PIXEL = 26.46
Const PADDING = 300
Const WIDEST_COLUMN = 12000
Const NARROWEST_PAGE = 21000
Const WIDEST_PAGE = 500000
Const PAGE_HEIGHT = 29700
Const MOST_CELLS = 50000  ' Writer reads no more than 64,000 of an HTML table

Const INNER_SCHEMES = " vnd.sun.star.pkg vnd.sun.star.zip vnd.sun.star.tdoc vnd.sun.star.expand "

Dim needsPassword As Boolean, installation As String, files As Object

Sub Main
    Dim outcome As String, file As Integer
    EnableReschedule(False)  ' a timer that fires inside the listeners below can deadlock LibreOffice
    outcome = Convert(Environ("PAGEMILL_FOLDER") & "/document")
    file = FreeFile
    Open Environ("PAGEMILL_FOLDER") & "/outcome" For Output As #file
    Print #file, outcome
    Close #file
    StarDesktop.terminate()
End Sub

Function Convert(url As String) As String
    Dim handler, document, kind As String, filter As String
    On Error GoTo Failed
    Confine()
    handler = Pair("InteractionHandler", _
        CreateUnoListener("Asked_", "com.sun.star.task.XInteractionHandler"))
    kind = CreateUnoService("com.sun.star.document.TypeDetection") _
        .queryTypeByDescriptor(Array(Pair("URL", url), handler), True)
    If IsOfficeKind(kind) Then document = Load(url, handler)
    If needsPassword Then
        Convert = "password"
    ElseIf Not IsOfficeKind(kind) Then
        Convert = "unknown"
    ElseIf IsNull(document) Or IsEmpty(document) Then
        Convert = "damaged"
    Else
        If document.supportsService("com.sun.star.sheet.SpreadsheetDocument") Then
            document = AsText(document, url & ".html", handler)
        End If
        filter = "impress_pdf_Export"
        If document.supportsService("com.sun.star.text.TextDocument") Then
            document.RedlineDisplayType = com.sun.star.document.RedlineDisplayType.NONE
            filter = "writer_pdf_Export"
        End If
        document.storeToURL(url & ".pdf", Array(Pair("FilterName", filter), Pair("FilterData", _
            Array(Pair("UseTaggedPDF", True), Pair("IsSkipEmptyPages", True), _
            Pair("ExportNotes", False), Pair("ExportHiddenSlides", False), _
            Pair("ExportFormFields", False), Pair("ReduceImageResolution", False)))))
        document.close(True)
        Convert = "done"
    End If
    Exit Function
Failed:
    Convert = Join(Split(Error$, Chr(10)), " ")
End Function

' No setting keeps Calc and Impress from loading a linked picture. But every address is read by a
' content provider, so only those are left for packages, for this folder and for LibreOffice's own.
Sub Confine
    Dim broker, entry
    broker = CreateUnoService("com.sun.star.ucb.UniversalContentBroker")
    files = broker.queryContentProvider("file:///")
    For Each entry In broker.queryContentProviders()
        If InStr(INNER_SCHEMES, " " & entry.Scheme & " ") = 0 Then
            broker.deregisterContentProvider(entry.ContentProvider, entry.Scheme)
        End If
    Next
    installation = GetDefaultContext().getValueByName("/singletons/com.sun.star.util.theMacroExpander") _
        .expandMacros("$BRAND_BASE_DIR")
    broker.registerContentProvider( _
        CreateUnoListener("Confined_", "com.sun.star.ucb.XContentProvider"), "file", True)
End Sub

Function Confined_queryContent(identifier) As Object
    Dim path As String, place
    path = Replace(ConvertFromURL(identifier.ContentIdentifier), "/program/../", "/")
    If InStr(path & "/", "/../") > 0 Then Exit Function
    For Each place In Array(Environ("PAGEMILL_FOLDER"), installation)
        If InStr(1, path, ConvertFromURL(place), 0) = 1 Then
            Confined_queryContent = files.queryContent(identifier)
        End If
    Next
End Function

Function Confined_compareContentIds(first, second) As Long
    Confined_compareContentIds = files.compareContentIds(first, second)
End Function

' LibreOffice takes what it does not recognise for plain text, and would print its bytes.
Function IsOfficeKind(kind As String) As Boolean
    Dim mark
    For Each mark In Array("writer8", "calc8", "impress8", "MS", "OOXML", "Office Open", "Rich_Text")
        If InStr(1, kind, mark, 0) > 0 Then IsOfficeKind = True
    Next
End Function

Function Load(url As String, handler)
    On Error Resume Next
    Load = StarDesktop.loadComponentFromURL(url, "_blank", 0, Array(handler, Pair("Hidden", True), _
        Pair("MacroExecutionMode", com.sun.star.document.MacroExecMode.NEVER_EXECUTE), _
        Pair("UpdateDocMode", com.sun.star.document.UpdateDocMode.NO_UPDATE)))
End Function

' Every question is left unanswered, which declines it.
Sub Asked_handle(request)
    Dim answer
    For Each answer In request.getContinuations()
        If HasUnoInterfaces(answer, "com.sun.star.task.XInteractionPassword") Then needsPassword = True
    Next
End Sub

' Calc's own PDF has no tags for cells, and cuts off what does not fit one. Writer's has a table for
' each sheet, on pages as wide as that is.
Function AsText(book, url As String, handler)
    Dim sheet, pieces, index As Long, text, widest As Long
    For Each sheet In book.Sheets
        If sheet.IsVisible Then Widen(sheet)
    Next
    book.storeToURL(url, Array(Pair("FilterName", "HTML (StarCalc)")))
    book.close(True)
    pieces = Split(ReadText(url), "<table ")
    Dim parts(UBound(pieces)) As String, widths(UBound(pieces)) As Long
    For index = 1 To UBound(pieces)
        widths(index) = PageWidth(pieces(index))
        If widths(index) > widest Then widest = widths(index)
        parts(index) = Heading(pieces(index - 1)) _
            & InTables(WithPicturesLast(Cells(After(pieces(index), ">"))))
    Next
    parts(0) = "<html><head><meta charset=utf-8><style>@page { size: " & widest \ 100 & "mm 297mm }" _
        & "td p, td { font-size: 10pt }</style></head><body>"
    WriteText(url, Join(parts, ""))
    text = StarDesktop.loadComponentFromURL(url, "_blank", 0, _
        Array(handler, Pair("Hidden", True), Pair("FilterName", "HTML (StarWriter)")))
    LayOut(text, widths)
    AsText = text
End Function

Sub Widen(sheet)
    Dim used, column
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(True)
    used.IsTextWrapped = False
    For Each column In used.Columns
        If column.IsVisible Then
            column.OptimalWidth = True
            column.Width = IIf(column.Width > WIDEST_COLUMN, WIDEST_COLUMN, column.Width + PADDING)
        End If
    Next
End Sub

Function PageWidth(table As String) As Long
    Dim group, columns As Long, total As Double
    For Each group In Split(Split(table, "<tr", 2)(0), "<colgroup")
        columns = Val(After(group, "span="""))
        total = total + IIf(columns, columns, 1) * Val(After(group, "width=""")) * PIXEL
    Next
    total = total + 2 * MARGIN
    PageWidth = IIf(total < NARROWEST_PAGE, NARROWEST_PAGE, IIf(total > WIDEST_PAGE, WIDEST_PAGE, total))
End Function

' The sheet's name, which only a book of several sheets has.
Function Heading(before As String) As String
    If InStr(before, "<em>") Then Heading = "<h1>" & Split(After(before, "<em>"), "</em>")(0) & "</h1>"
End Function

' Without comments, and without the values from which Writer would format a cell again.
Function Cells(table As String) As String
    Dim pieces, index As Long
    pieces = Split(Split(Split(table, "<!-- *")(0), "</body>")(0), "<a class=""comment-indicator"">")
    For index = 1 To UBound(pieces)
        pieces(index) = After(pieces(index), "</comment>")
    Next
    Cells = Join(Split(Join(Split(Join(pieces, ""), " sdval="""), " x="""), " sdnum="""), " y=""")
End Function

' Pictures and charts come after the table, and do not stretch its cells.
Function WithPicturesLast(table As String) As String
    Dim pieces, index As Long, pictures As String
    pieces = Split(table, "<img ")
    For index = 1 To UBound(pieces)
        pictures = pictures & "<p><img " & Split(pieces(index), ">", 2)(0) & "></p>"
        pieces(index) = After(pieces(index), ">")
    Next
    WithPicturesLast = Join(pieces, "") & pictures
End Function

' Each has the sheet's first row. None begins where a cell from above spans the row.
Function InTables(table As String) As String
    Dim rows, index As Long, own As Long, most As Long, total As Long
    rows = Split(table, "<tr>")
    rows(0) = "<table border=1 cellspacing=0 cellpadding=3>" & rows(0)
    For index = 1 To UBound(rows)
        own = UBound(Split(rows(index), "<td"))
        If own > most Then most = own
        total = total + most
        If total > MOST_CELLS And own = most Then
            rows(index - 1) = rows(index - 1) & "</table><p><br></p>" & rows(0) & "<tr>" _
                & Join(Split(rows(1), " rowspan="), " z=")
            total = 0
        End If
    Next
    InTables = Join(rows, "<tr>")
End Function

Sub LayOut(text, widths)
    Dim element, index As Long, row As Long, isOpening As Boolean
    text.lockControllers()
    For Each element In text.Text
        If element.supportsService("com.sun.star.text.TextTable") Then
            If index = 0 Then index = 1 : element.PageDescName = NewPageStyle(text, widths(1))
            For row = 0 To element.Rows.Count - 1
                element.Rows.getByIndex(row).IsSplitAllowed = False
            Next
        ElseIf element.OutlineLevel Then
            index = index + 1
            element.PageDescName = NewPageStyle(text, widths(index))
        End If
    Next
    text.unlockControllers()
End Sub

Function NewPageStyle(text, wide As Long) As String
    Dim style, styles
    style = text.createInstance("com.sun.star.style.PageStyle")
    styles = text.StyleFamilies.getByName("PageStyles")
    styles.insertByName("Sheet " & styles.Count, style)
    style.IsLandscape = wide > PAGE_HEIGHT
    style.Width = wide
    style.Height = PAGE_HEIGHT
    style.LeftMargin = MARGIN
    style.RightMargin = MARGIN
    NewPageStyle = style.Name
End Function

Function After(text, mark As String) As String
    If InStr(text, mark) Then After = Split(text, mark, 2)(1)
End Function

Function ReadText(url As String) As String
    Dim stream
    stream = CreateUnoService("com.sun.star.io.TextInputStream")
    stream.setInputStream(CreateUnoService("com.sun.star.ucb.SimpleFileAccess").openFileRead(url))
    ReadText = stream.readString(Array(), False)
    stream.closeInput()
End Function

Sub WriteText(url As String, content As String)
    Dim stream
    Kill url
    stream = CreateUnoService("com.sun.star.io.TextOutputStream")
    stream.setOutputStream(CreateUnoService("com.sun.star.ucb.SimpleFileAccess").openFileWrite(url))
    stream.writeString(content)
    stream.closeOutput()
End Sub

Function Pair(key As String, content)
    Dim made As New com.sun.star.beans.PropertyValue
    made.Name = key
    made.Value = content
    Pair = made
End Function
