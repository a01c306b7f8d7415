' Runs inside LibreOffice: writes `document` as document.pdf, and one word or an error to `outcome`.
' `soffice --convert-to` could neither lay out a sheet nor say why a file does not open.
Option Explicit

' Lengths are in hundredths of a millimetre.
Const MARGIN = 1500
Const PADDING = 200
Const WIDEST_COLUMN = 12000
Const NARROWEST_PAGE = 21000
Const WIDEST_PAGE = 500000
Const PAGE_HEIGHT = 29700

Const INNER_SCHEMES = " vnd.sun.star.pkg vnd.sun.star.zip vnd.sun.star.tdoc vnd.sun.star.expand "

Dim needsPassword As Boolean, installation As String, files As Object

Sub Main
    Dim outcome As String, file As Integer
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
        filter = Prepare(document)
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

' Gives the name of the document's PDF filter.
Function Prepare(document) As String
    Dim sheet
    If document.supportsService("com.sun.star.sheet.SpreadsheetDocument") Then
        document.enableAutomaticCalculation(False)
        For Each sheet In document.Sheets
            sheet.setPrintAreas(Array())  ' while any sheet has one, only such areas are printed
            If sheet.IsVisible Then LayOut(document, sheet)
        Next
        Prepare = "calc_pdf_Export"
    ElseIf document.supportsService("com.sun.star.text.TextDocument") Then
        document.RedlineDisplayType = com.sun.star.document.RedlineDisplayType.NONE
        Prepare = "writer_pdf_Export"
    Else
        Prepare = "impress_pdf_Export"
    End If
End Function

' On pages as wide as the sheet is, with every cell whole.
Sub LayOut(document, sheet)
    Dim used, area, index As Long
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(False)
    used.gotoStartOfUsedArea(True)
    For index = 0 To used.Columns.Count - 1
        If used.Columns.getByIndex(index).IsVisible Then Widen(used.Columns.getByIndex(index))
    Next
    used.IsTextWrapped = True  ' for the longest cells, and for merged ones, which widen no column
    For Each area In used.queryVisibleCells()
        area.Rows.OptimalHeight = True
    Next
    sheet.setPrintTitleColumns(False)
    sheet.removeAllManualPageBreaks()
    sheet.PageStyle = NewPageStyle(document, sheet.Name, used.Position.X + used.Size.Width)
End Sub

Sub Widen(column)
    Dim before As Long, needed As Long
    before = column.Width
    column.OptimalWidth = True
    needed = column.Width + PADDING
    If needed > WIDEST_COLUMN Then needed = WIDEST_COLUMN
    column.Width = IIf(needed > before, needed, before)
End Sub

Function NewPageStyle(document, sheetName As String, contentWidth As Long) As String
    Dim style, pageWidth As Long
    pageWidth = contentWidth + 2 * MARGIN
    If pageWidth < NARROWEST_PAGE Then pageWidth = NARROWEST_PAGE
    If pageWidth > WIDEST_PAGE Then pageWidth = WIDEST_PAGE
    style = document.createInstance("com.sun.star.style.PageStyle")
    document.StyleFamilies.getByName("PageStyles").insertByName("Pagemill " & sheetName, style)
    style.IsLandscape = pageWidth > PAGE_HEIGHT
    style.Width = pageWidth
    style.Height = PAGE_HEIGHT
    style.LeftMargin = MARGIN
    style.RightMargin = MARGIN
    style.HeaderIsOn = False
    style.FooterIsOn = False
    style.PrintGrid = True
    style.ScaleToPagesX = 1
    style.ScaleToPagesY = 0
    NewPageStyle = style.Name
End Function

Function Pair(key As String, content)
    Dim made As New com.sun.star.beans.PropertyValue
    made.Name = key
    made.Value = content
    Pair = made
End Function
